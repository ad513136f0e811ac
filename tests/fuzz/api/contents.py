"""Fills a node. Each function gives values that lead somewhere, by the name of a parameter or a field."""

from functools import partial

from tests.fuzz import seeds
from tests.support.streams import create_topic, framed, produce
from tests.support.waiting import wait_until

_SPECS = {
    "avro": seeds.AVRO[0][0],
    "json-schema": seeds.JSON[0][0],
    "protobuf": seeds.PROTOBUF[0][0],
    "column": seeds.COLUMNS,
}


def _send(http, method, path, **body):
    reply = http.request(method, path, json=body or None)
    assert reply.is_success, reply.text
    return reply.json()


def fill_registry(http, lake):
    send = partial(_send, http)
    contracts = [{"name": name, "provider": name, "spec": spec} for name, spec in _SPECS.items()]
    send("POST", "/v1/contracts", contracts=contracts)
    send("POST", "/v1/catalogs", name="c")
    send("POST", "/v1/tables", name="c.n.t", parents=True, spec=seeds.COLUMNS, partition_by=["state"])
    send("POST", "/v1/tables", name="c.n.u", follows="avro")
    send(
        "POST", "/v1/catalogs", name="l", provider="lance", settings={"backend": "native", "root": str(lake)}
    )
    send("POST", "/v1/tables", name="l.n.t", parents=True, spec="- {name: id, type: int}")
    return {
        **dict.fromkeys(("subject", "after_subject"), tuple(_SPECS)),
        **dict.fromkeys(("deleted", "force", "normalize", "permanent", "verbose"), ("true", "false")),
        **dict.fromkeys(("limit", "offset"), ("0", "1", "50")),
        "version": ["1", "latest", "2"],
        "id": ["1", "2", "3"],
        "provider": [*_SPECS, "generic"],
        "spec": [*_SPECS.values(), '{"state": "new"}'],
        "schema": [text for text, _ in (*seeds.AVRO, *seeds.JSON, *seeds.PROTOBUF)],
        "schemaType": ["AVRO", "JSON", "PROTOBUF"],
        "to": ["avro", "json-schema", "protobuf", "arrow", "columns", "sql", "duckdb", "c.n.v"],
        "mapping": [seeds.MAPPING, "variants: [{name: a, fields: {id: record.id}}]"],
        "sql": ["SHOW TABLES", "FROM r", "INSERT OR REPLACE INTO t VALUES (1)", "DESCRIBE t", "FROM plain"],
        "catalog": ["c", "kafka", "l"],
        **dict.fromkeys(("namespace", "parent"), ("c.n", "c", "kafka", "l.n")),
        **dict.fromkeys(("table", "dataset"), ("c.n.t", "c.n.u", "c.n.v", "l.n.t")),
        "lance_namespace": ["$", "l", "l$n", "l$m", "c$n"],
        "lance_table": ["l$n$t", "l$n$u", "c$n$t"],
        "delimiter": ["$", ","],
        "name": ["c.n.v", "c.n.f", "c.m", "id", "column"],
        "routine": ["c.n.f"],
        "column": ["id", "name"],
        "principal": ["ann"],
        "resource": ["subject:avro", "table:c.n.t", "topic:*"],
    }


def fill_streams(http, kafka, webhook):
    send = partial(_send, http)
    good = framed(send("GET", "/subjects/avro/versions/1")["id"], seeds.AVRO[0][1])
    drifted = seeds.ROW_JSON.replace(b"{", b'{"more": 1, ', 1)
    topics = {"framed": ("avro", [good, good[:-1]]), "plain": ("column", [drifted, b"{}"])}
    for topic, (subject, records) in topics.items():
        create_topic(kafka, topic)
        produce(kafka, topic, records * 20)
        send("PUT", f"/v1/bindings/{topic}", value=[{"subject": subject}], from_beginning=True)
    script = "CREATE TABLE t (id int PRIMARY KEY); CREATE RECORDING r AS SELECT id FROM framed"
    send("POST", "/v1/sql", sql=script)
    subscription = send("POST", "/v1/subscriptions", url=webhook)
    wait_until(lambda: send("GET", "/v1/alerts?type=payload.invalid")["alerts"], what="an alert")
    return {
        "topic": list(topics),
        "position": ["0:0", "0:1"],
        "alert_id": [alert["id"] for alert in send("GET", "/v1/alerts")["alerts"]],
        "subscription_id": [subscription["id"]],
    }
