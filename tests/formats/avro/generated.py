"""Random schemas, changes to them, and data for them, all from a seeded `random.Random`."""

import copy
import datetime
import decimal
import uuid

from tests.formats.avro.builders import array, enum, fixed, logical, mapping

PRIMITIVES = ["null", "boolean", "int", "long", "float", "double", "bytes", "string"]
LOGICAL_VALUES = {
    "date": datetime.date(2024, 2, 29),
    "time-micros": datetime.time(23, 59, 59, 999_999),
    "timestamp-millis": datetime.datetime(1969, 7, 20, tzinfo=datetime.UTC),
    "uuid": uuid.UUID(int=2**127 + 5),
    "decimal": decimal.Decimal("-99.99"),
}
LOGICAL_TYPES = [
    logical("int", "date"),
    logical("long", "time-micros"),
    logical("long", "timestamp-millis"),
    logical("string", "uuid"),
    logical("bytes", "decimal", scale=2, precision=4),
]
TEXTS = ["", "a", "é\u2028😀", '"\\/\n\x1f\x7f', "x" * 70]


def branch_name(schema):
    return schema.get("name", schema["type"]) if isinstance(schema, dict) else schema


class Schemas:
    """`plain` leaves out logical types. Every name is full, and is defined before it is used."""

    def __init__(self, rng, plain=False):
        self.rng, self.plain, self.count, self.finished, self.open = rng, plain, 0, [], []

    def name(self):
        self.count += 1
        return f"{self.rng.choice(['a', 'a', 'a.b', 'c'])}.T{self.count}"

    def type(self, depth=3, in_union=False):
        rng = self.rng
        kinds = ["primitive"] * 3 + ["enum", "fixed"] + ["logical"] * (not self.plain)
        kinds += ["used"] * bool(self.finished)
        kinds += (["record", "record", "array", "map"] + ["union"] * 2 * (not in_union)) * (depth > 0)
        match rng.choice(kinds):
            case "primitive":
                return rng.choice(PRIMITIVES)
            case "logical":
                return dict(rng.choice(LOGICAL_TYPES))
            case "used":
                return rng.choice(self.finished)
            case "enum":
                return self.finish(enum(*rng.sample("ABCDE", rng.randint(1, 4)), name=self.name()))
            case "fixed":
                return self.finish(fixed(rng.randint(0, 3), self.name()))
            case "array":
                return array(self.type(depth - 1))
            case "map":
                return mapping(self.type(depth - 1))
            case "union":
                return self.union(depth)
        return self.record(depth)

    def union(self, depth):
        if self.open and self.rng.random() < 0.2:
            return ["null", self.rng.choice(self.open)]
        branches = {}
        for _ in range(self.rng.randint(1, 6)):
            known = len(self.finished)
            branch = self.type(depth - 1, in_union=True)
            if branches.setdefault(branch_name(branch), branch) is not branch:
                del self.finished[known:]
        return list(branches.values())

    def record(self, depth=3):
        self.open.append(self.name())
        fields = [{"name": f"f{n}", "type": self.type(depth - 1)} for n in range(self.rng.randint(0, 5))]
        return self.finish({"type": "record", "name": self.open.pop(), "fields": fields})

    def finish(self, schema):
        self.finished.append(schema["name"])
        return schema


def parts_of(schema):
    """Every type in the text, outermost first."""
    yield schema
    if isinstance(schema, dict):
        inner = [schema[key] for key in ("items", "values") if key in schema]
        schema = inner + [f["type"] for f in schema.get("fields", ())]
    for part in schema if isinstance(schema, list) else ():
        yield from parts_of(part)


def evolved(rng, schema):
    """A copy with a few of the changes that people make. It may no longer be a valid schema."""
    schema = copy.deepcopy(schema)
    for step in range(rng.randint(1, 3)):
        part = rng.choice([p for p in parts_of(schema) if not isinstance(p, str)])
        if isinstance(part, list):
            _change_list(rng, part, rng.choice(PRIMITIVES))
        elif "name" in part and rng.random() < 0.15:
            _rename(rng, part)
        elif "symbols" in part:
            _change_list(rng, part["symbols"], "Z")
            if rng.random() < 0.3:
                part["default"] = part["symbols"][0]
        elif "size" in part:
            part["size"] += 1
        elif "fields" in part:
            _change_fields(rng, part["fields"], f"new{step}")
    return schema


def _change_list(rng, entries, new):
    """Avoids two places where fastavro departs from the specification: it reads anything into an empty
    union, and takes a default to be of a union's first branch.
    """
    if len(entries) > 1 and rng.random() < 0.4:
        entries.pop(rng.randrange(len(entries)))
    else:
        entries.append(new)
    if all(isinstance(entry, str) for entry in entries):
        rng.shuffle(entries)
        entries.sort(key=lambda entry: entry != "null")


def _rename(rng, part):
    if rng.random() < 0.7:
        part["aliases"] = [part["name"]]
    part["name"] += "x"


def _change_fields(rng, fields, name):
    if not fields or rng.random() < 0.4:
        default = rng.choice([{}, {"default": None}, {"default": None}])
        _change_list(rng, fields, {"name": name, "type": ["null", "int"], **default})
        return
    field = rng.choice(fields)
    match rng.randrange(3):
        case 0:
            _rename(rng, field)
        case 1:
            field["type"] = rng.choice(PRIMITIVES)
        case _:
            field["type"] = field["type"][-1:] if isinstance(field["type"], list) else ["null", field["type"]]


def datum(rng, schema, named=None, depth=0):
    """A value for fastavro, with each union's branch named. Bytes are text, so that they promote."""
    if named is None:
        named = {p["name"]: p for p in parts_of(schema) if isinstance(p, dict) and "name" in p}
    if isinstance(schema, str):
        schema = named.get(schema, {"type": schema})
    if isinstance(schema, list):
        branch = schema[0] if depth > 5 else rng.choice(schema)
        return (branch_name(branch), datum(rng, branch, named, depth + 1))
    if "logicalType" in schema:
        return LOGICAL_VALUES[schema["logicalType"]]
    sizes = range(rng.randint(0, 2) * (depth <= 5))
    match schema["type"]:
        case "record":
            return {f["name"]: datum(rng, f["type"], named, depth + 1) for f in schema["fields"]}
        case "array":
            return [datum(rng, schema["items"], named, depth + 1) for _ in sizes]
        case "map":
            return {rng.choice(TEXTS): datum(rng, schema["values"], named, depth + 1) for _ in sizes}
        case "enum":
            return rng.choice(schema["symbols"])
        case "fixed":
            return rng.randbytes(schema["size"])
        case "int" | "long":
            bound = 2 ** rng.randint(0, 31 if schema["type"] == "int" else 63)
            return rng.choice([-bound, bound - 1])
    text = rng.choice(TEXTS)
    scalars = {"boolean": rng.random() < 0.5, "float": 0.25, "double": -1e300, "string": text}
    return {**scalars, "null": None, "bytes": text.encode()}[schema["type"]]


def json_value(rng, depth=2):
    if depth and rng.random() < 0.4:
        items = [json_value(rng, depth - 1) for _ in range(rng.randint(0, 3))]
        return items if rng.random() < 0.5 else {rng.choice(TEXTS): item for item in items}
    number = round(rng.uniform(-9, 9), rng.randint(0, 9)) * 10.0 ** rng.randint(-9, 12)
    return rng.choice([None, True, rng.choice(TEXTS), rng.randint(-9, 2**40), number, number])


def decorated(rng, schema):
    """A copy with docs, aliases, properties and defaults, and its keys in any order."""
    schema = copy.deepcopy(schema)
    objects = [part for part in parts_of(schema) if isinstance(part, dict)]
    fields = [field for part in objects for field in part.get("fields", ())]
    for part in objects + fields:
        extras = {"doc": rng.choice(TEXTS), "z": json_value(rng), "b.c": json_value(rng)}
        extras["aliases"] = rng.sample(["Old", "a.Older", "z.Oldest", "a.map"], rng.randint(0, 3))
        if part not in objects or part["type"] in PRIMITIVES:
            extras["order"] = rng.choice(["ascending", "DESCENDING", "ignore"])
        if "name" in part and part["type"] in ("float", "double"):
            part["default"] = rng.choice(
                [1, 2**24 + 1, "NaN", "-1e3", rng.uniform(-1, 1) * 10.0 ** rng.randint(-6, 6)]
            )
        if "fields" in part and rng.random() < 0.2:
            part["type"] = "error"
        entries = [*part.items(), *rng.sample(sorted(extras.items()), rng.randint(0, 3))]
        rng.shuffle(entries)
        part.clear()
        part.update(entries)
    return schema
