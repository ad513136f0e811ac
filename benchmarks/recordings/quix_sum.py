"""The same hourly sum in Quix Streams, run by the Python of an environment that has it and fastavro.

It is given every advantage: records come keyed by customer, so it repartitions nothing; it decodes with bare
fastavro and not through a registry; and it writes each window once, when it closes.
"""

import io
import json
import sys
from typing import Any

import fastavro
from quixstreams import Application  # type: ignore[import-not-found]
from quixstreams.dataframe.windows import Count, Sum  # type: ignore[import-not-found]


def main(hosts: str, source: str, output: str, schema_text: str, state_dir: str) -> None:
    schema = fastavro.parse_schema(json.loads(schema_text))

    def decode(value: bytes) -> dict[str, int]:
        event: Any = fastavro.schemaless_reader(io.BytesIO(value[5:]), schema)
        return {"cents": int(event["amount"] * 100)}

    app = Application(
        hosts,
        consumer_group=output,
        auto_offset_reset="earliest",
        processing_guarantee="exactly-once",
        commit_interval=1.0,
        state_dir=state_dir,
    )
    events = app.dataframe(app.topic(source, value_deserializer="bytes")).apply(decode)
    sums = events.tumbling_window(3_600_000).agg(cents=Sum("cents"), events=Count())
    sums.final(closing_strategy="partition").to_topic(app.topic(output))
    app.run()


if __name__ == "__main__":
    main(*sys.argv[1:])
