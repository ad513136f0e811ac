"""Short ways to write Avro schemas and to register them."""

import json
from urllib.parse import quote


def record(name="Order", /, **fields):
    """A field is a type, or a pair of a type and a default."""
    listed = [
        {"name": field, "type": kind[0], "default": kind[1]}
        if isinstance(kind, tuple)
        else {"name": field, "type": kind}
        for field, kind in fields.items()
    ]
    return json.dumps({"type": "record", "name": name, "fields": listed})


def register(http, subject, schema, **fields):
    """The reply's body, which must be a success."""
    reply = http.post(f"/subjects/{quote(subject, safe='')}/versions", json={"schema": schema, **fields})
    assert reply.status_code == 200, reply.text
    return reply.json()
