import asyncio

from aiokafka import AIOKafkaConsumer, TopicPartition

from streams.alerting.engine import rewind
from tests.support.streams import create_topic, produce


def test_a_finding_fetched_before_the_first_commit_is_read_again_after_a_rebalance(kafka, topic):
    create_topic(kafka, topic)
    produce(kafka, topic, [b"first"])
    where = TopicPartition(topic, 0)

    async def positions():
        settings = {"group_id": kafka.group("test"), "enable_auto_commit": False}
        async with AIOKafkaConsumer(bootstrap_servers=kafka.hosts, **settings) as consumer:
            consumer.assign([where])
            found = []
            for committed, changelogs in ((None, ()), (None, {topic}), (0, ()), (1, ())):
                if committed is not None:
                    await consumer.commit({where: committed})
                consumer.seek(where, 1)
                await rewind(consumer, changelogs)
                found.append(await consumer.position(where))
            return found

    assert asyncio.run(positions()) == [0, 1, 0, 1]
