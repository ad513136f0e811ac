"""Each case is (what it shows, old, new, conflicts as "PATH KIND" ...).

`_CM` stands for `_CONTENT_MODEL`. A leading `~` marks a conflict that LENIENT allows, and a trailing `?` one
that has no witness. Every other conflict must have one.
"""

from tests.formats.json_schema.building import (
    ARRAY,
    BOOLEAN,
    DRAFT_4,
    DRAFT_2020,
    INTEGER,
    NULL,
    NUMBER,
    STRING,
    closed,
    listing,
    opened,
    ref,
)

BRANCHES = "COMBINED_TYPE_SUBSCHEMAS_CHANGED"
CONTAINS = DRAFT_2020 | ARRAY | {"contains": INTEGER}
OBJECT = opened()
DEFAULTED = STRING | {"default": "x"}


def bound_cases():
    for base, keyword, kind in [
        (STRING, "{}Length", "{}_LENGTH"),
        (ARRAY, "{}Items", "{}_ITEMS"),
        (OBJECT, "{}Properties", "{}_PROPERTIES"),
        (CONTAINS, "{}Contains", "{}_CONTAINS"),
        (NUMBER, "{}imum", "{}IMUM"),
        (NUMBER, "exclusive{}imum", "EXCLUSIVE_{}IMUM"),
    ]:
        for end, tight, change in [("min", 5, "INCREASED"), ("max", 2, "DECREASED")]:
            word = keyword.format(end.title() if keyword.startswith("exclusive") else end)
            name, loose, tighter = kind.format(end.upper()), base | {word: 3}, base | {word: tight}
            yield f"{word} loosened", tighter, loose
            yield f"{word} removed", loose, base
            yield f"{word} tightened", loose, tighter, f"$ {name}_{change}"
            yield f"{word} added", base, loose, f"$ {name}_{change if word == 'minContains' else 'ADDED'}"


def event(kind, **properties):
    return closed("kind", kind={"const": kind}, **properties)


def tree(value):
    return opened("value", value=value, children=listing({"$ref": "#"}))


def order(zip_code, price):
    sku = STRING | {"pattern": r"^[A-Z]{3}-\d{4,}$"}
    line = closed("sku", "price", sku=sku, price=price)
    customer = opened("id", id=STRING | {"format": "uuid"}, address=ref("address"))
    return closed(
        "at", "items", at=STRING | {"format": "date-time"}, customer=customer, items=listing(line)
    ) | {"definitions": {"address": opened("city", city=STRING | {"minLength": 9}, zip=zip_code)}}


def mutual(leaf):
    """The second branch is only reached after the first has been assumed to fit, and has failed."""
    definitions = {"a": opened(b=ref("b"), leaf=leaf), "b": opened(a=ref("a"))}
    return opened(first=ref("a"), second=ref("b")) | {"definitions": definitions}


def fixed(*items, rest=True):
    return ARRAY | {"items": list(items), "additionalItems": rest}


# fmt: off
CASES = [
    *bound_cases(),
    ("annotations", STRING | {"title": "a", "$id": "urn:a"}, DEFAULTED | {"description": "b"}),
    ("format is not compared", STRING, STRING | {"format": "date"}),
    ("integer to number", INTEGER, NUMBER),
    ("number to integer", NUMBER, INTEGER, "$ TYPE_NARROWED"),
    ("another type", STRING, BOOLEAN, "$ TYPE_CHANGED"),
    ("from false", False, STRING),
    ("to anything", STRING, {}),
    ("from anything", True, STRING, "$ TYPE_CHANGED"),
    ("Connect bytes", STRING | {"connect.type": "bytes"}, NUMBER | {"connect.type": "bytes"}),
    ("const to enum", {"const": 1}, {"enum": [1, 2]}, "$ TYPE_CHANGED?"),
    ("pattern removed", STRING | {"pattern": "^a"}, STRING),
    ("pattern added", STRING, STRING | {"pattern": "^[a-z]*$"}, "$ PATTERN_ADDED"),
    ("pattern changed", STRING | {"pattern": r"^\d+$"}, STRING | {"pattern": r"^\d{1,5}$"},
     "$ PATTERN_CHANGED"),
    ("multiple reduced", NUMBER | {"multipleOf": 0.3}, NUMBER | {"multipleOf": 0.1}),
    ("multiple removed", NUMBER | {"multipleOf": 3}, NUMBER),
    ("multiple added", NUMBER, NUMBER | {"multipleOf": 0.01}, "$ MULTIPLE_OF_ADDED"),
    ("multiple expanded", NUMBER | {"multipleOf": 0.01}, NUMBER | {"multipleOf": 0.05},
     "$ MULTIPLE_OF_EXPANDED"),
    ("multiple changed", INTEGER | {"multipleOf": 4}, INTEGER | {"multipleOf": 6}, "$ MULTIPLE_OF_CHANGED"),
    ("draft 4 bound made inclusive", DRAFT_4 | {"maximum": 5, "exclusiveMaximum": True},
     DRAFT_4 | {"maximum": 5}),
    ("draft 4 bound made exclusive", DRAFT_4 | {"maximum": 5},
     DRAFT_4 | {"maximum": 5, "exclusiveMaximum": True}, "$ EXCLUSIVE_MAXIMUM_ADDED"),
    ("enum extended", {"enum": [1, "a"]}, {"enum": ["a", 1.0, None]}),
    ("enum narrowed", {"enum": [1, 2]}, {"enum": [1]}, "$ ENUM_ARRAY_NARROWED"),
    ("true is not 1", {"enum": [1]}, {"enum": [True]}, "$ ENUM_ARRAY_CHANGED"),
    ("const changed", {"const": {"a": 1}}, {"const": {"a": 2}}, "$ ENUM_ARRAY_CHANGED"),
    ("typed enum narrowed", STRING | {"enum": ["a", "b"]}, STRING | {"enum": ["a"]}, f"$ {BRANCHES}"),
    ("enum dropped", STRING | {"enum": ["a"]}, STRING),
    ("enum imposed", STRING, STRING | {"enum": ["a"]}, "$ TYPE_CHANGED"),
    ("not narrowed", {"not": NUMBER}, {"not": INTEGER}),
    ("not extended", {"not": {"enum": [7]}}, {"not": {"enum": [7, 8]}}, "$ NOT_TYPE_EXTENDED"),
    ("conditions are not compared", {"if": STRING, "then": False}, {"if": NUMBER, "then": False}),

    ("no longer required", opened("a", a=STRING), opened(a=STRING)),
    ("now required", opened(a=STRING), opened("a", a=STRING), "a REQUIRED_ATTRIBUTE_ADDED"),
    ("now required, with a default", opened(a=STRING), opened("a", a=DEFAULTED)),
    ("an undeclared name required", OBJECT, opened("a")),
    ("empty schema added to open", OBJECT, opened(a={})),
    ("optional added to open", OBJECT, opened(a=STRING), "~a OPTIONAL_PROPERTY_ADDED_TO_OPEN_CM"),
    ("required added to open", OBJECT, opened("a", a=STRING), "a REQUIRED_PROPERTY_ADDED_TO_OPEN_CM"),
    ("defaulted added to open", OBJECT, opened("a", a=DEFAULTED),
     "~a REQUIRED_PROPERTY_WITH_DEFAULT_ADDED_TO_OPEN_CM"),
    ("optional added to closed", closed(), closed(a=STRING)),
    ("defaulted added to closed", closed(), closed("a", a=DEFAULTED)),
    ("required added to closed", closed(), closed("a", a=STRING), "a REQUIRED_PROPERTY_ADDED_TO_UNOPEN_CM"),
    ("added under a pattern", OBJECT | {"patternProperties": {"^n_": INTEGER}}, opened(n_a=NUMBER)),
    ("added against a pattern", OBJECT | {"patternProperties": {"^n_": INTEGER}}, opened(n_a=STRING),
     "~n_a PROPERTY_ADDED_NOT_COVERED_BY_PARTIALLY_OPEN_CM", "n_a TYPE_CHANGED"),
    ("removed from open", opened(a=STRING), OBJECT),
    ("removed from closed", closed(a=STRING), closed(), "~a PROPERTY_REMOVED_FROM_CLOSED_CM"),
    ("false removed from closed", closed(a=False), closed()),
    ("removed under a cover", closed(a=INTEGER), OBJECT | {"additionalProperties": NUMBER}),
    ("removed against a cover", closed(a=STRING), DRAFT_2020 | OBJECT | {"unevaluatedProperties": NUMBER},
     "~a PROPERTY_REMOVED_NOT_COVERED_BY_PARTIALLY_OPEN_CM", "~* UNEVALUATED_PROPERTIES_NARROWED?",
     "a TYPE_CHANGED"),
    ("opened", closed(), OBJECT),
    ("closed", opened(extra=STRING), closed(extra=STRING), "~* ADDITIONAL_PROPERTIES_REMOVED"),
    ("rest narrowed", OBJECT, OBJECT | {"additionalProperties": STRING}, "~* ADDITIONAL_PROPERTIES_NARROWED"),
    ("rest extended", OBJECT | {"additionalProperties": STRING}, OBJECT),
    ("map values changed", {"additionalProperties": opened(n=NUMBER)},
     {"additionalProperties": opened(n=INTEGER)}, "*.n TYPE_NARROWED"),
    ("unevaluated closed", DRAFT_2020 | OBJECT, DRAFT_2020 | OBJECT | {"unevaluatedProperties": False},
     "~* UNEVALUATED_PROPERTIES_REMOVED"),
    ("added to unevaluated false", DRAFT_2020 | OBJECT | {"unevaluatedProperties": False},
     DRAFT_2020 | opened(a=STRING) | {"unevaluatedProperties": False}),
    ("draft 7 has no unevaluated", OBJECT, OBJECT | {"unevaluatedProperties": False}),
    ("dependency narrowed", {"dependencies": {"a": ["b", "c"]}}, {"dependencies": {"a": ["b"]}}),
    ("dependencies removed", OBJECT | {"dependencies": {"a": ["b"], "c": OBJECT}}, OBJECT),
    ("dependency added", OBJECT, DRAFT_2020 | {"dependentRequired": {"a": ["b"]}},
     "a DEPENDENCY_ARRAY_ADDED"),
    ("dependency extended", {"dependencies": {"a": ["b"]}}, {"dependencies": {"a": ["b", "c"]}},
     "a DEPENDENCY_ARRAY_EXTENDED"),
    ("dependency changed", {"dependencies": {"a": ["b"]}}, {"dependencies": {"a": ["c"]}},
     "a DEPENDENCY_ARRAY_CHANGED"),
    ("dependent schema added", OBJECT, {"dependencies": {"a": opened("b")}}, "a DEPENDENCY_SCHEMA_ADDED"),
    ("dependent schema changed", {"dependencies": {"a": opened(b=STRING)}},
     {"dependencies": {"a": opened(b=NULL)}}, "b TYPE_CHANGED"),

    ("items removed", listing(STRING), ARRAY),
    ("items added", ARRAY, listing(STRING), "[] SCHEMA_ADDED"),
    ("unique removed", ARRAY | {"uniqueItems": True}, ARRAY),
    ("unique added", listing(STRING), listing(STRING) | {"uniqueItems": True}, "$ UNIQUE_ITEMS_ADDED"),
    ("position changed", fixed(STRING, STRING), fixed(STRING, NULL), "[1] TYPE_CHANGED"),
    ("position added to closed", fixed(STRING, rest=False), fixed(STRING, NULL)),
    ("empty position added to open", fixed(STRING), fixed(STRING, {})),
    ("position added to open", fixed(STRING), fixed(STRING, NULL), "[1] ITEM_ADDED_TO_OPEN_CM"),
    ("position added under a cover", fixed(STRING, rest=INTEGER), fixed(STRING, NUMBER)),
    ("position added against a cover", fixed(STRING, rest=INTEGER), fixed(STRING, NULL),
     "[1] ITEM_ADDED_NOT_COVERED_BY_PARTIALLY_OPEN_CM", "[1] TYPE_CHANGED"),
    ("position removed from open", fixed(STRING, NULL), fixed(STRING)),
    ("position removed from closed", fixed(STRING, NULL, rest=False), fixed(STRING, rest=False),
     "[1] ITEM_REMOVED_FROM_CLOSED_CM"),
    ("position removed against a cover", fixed(STRING, NULL, rest=False), fixed(STRING, rest=STRING),
     "[1] ITEM_REMOVED_NOT_COVERED_BY_PARTIALLY_OPEN_CM", "[1] TYPE_CHANGED"),
    ("tuple closed", fixed(STRING), fixed(STRING, rest=False), "[] ADDITIONAL_ITEMS_REMOVED"),
    ("tuple's rest narrowed", fixed(STRING), fixed(STRING, rest=NULL), "[] ADDITIONAL_ITEMS_NARROWED"),
    ("unevaluated items closed", ARRAY, DRAFT_2020 | {"unevaluatedItems": False},
     "[] UNEVALUATED_ITEMS_REMOVED"),
    ("unevaluated items narrowed", ARRAY, DRAFT_2020 | {"unevaluatedItems": NULL},
     "[] UNEVALUATED_ITEMS_NARROWED"),
    ("a tuple moves to 2020-12", fixed(STRING, rest=False),
     DRAFT_2020 | ARRAY | {"prefixItems": [STRING], "items": False}),

    ("made nullable", STRING, {"type": ["null", "string"]}),
    ("no longer nullable", {"type": ["string", "null"]}, STRING, "$ TYPE_CHANGED"),
    ("made nullable and shorter", STRING, {"type": ["null", "string"], "maxLength": 3}, "$ TYPE_CHANGED"),
    ("type dropped from a list", {"type": ["string", "null", "array"]}, {"type": ["null", "string"]},
     "$ SUM_TYPE_NARROWED"),
    ("oneOf to anyOf", {"oneOf": [STRING, NULL]}, {"anyOf": [NULL, STRING]}),
    ("anyOf to oneOf", {"anyOf": [INTEGER, NUMBER]}, {"oneOf": [INTEGER, NUMBER]}, "$ COMBINED_TYPE_CHANGED"),
    ("single branches", {"oneOf": [STRING]}, {"allOf": [STRING]}),
    ("single branch unwrapped", {"oneOf": [STRING]}, STRING),
    ("repeated branches count once", {"anyOf": [STRING, STRING, NULL]}, {"anyOf": [STRING, NULL]}),
    ("allOf loses a part", {"allOf": [STRING, {"maxLength": 2}]}, {"allOf": [STRING]}),
    ("allOf gains a part", {"allOf": [STRING]}, {"allOf": [STRING, {"maxLength": 20}]},
     "$ PRODUCT_TYPE_EXTENDED"),
    ("a first choice of partner is undone", {"anyOf": [INTEGER | {"maximum": 3}, NUMBER]},
     {"anyOf": [NUMBER, INTEGER]}),
    ("two branches cannot share a partner", {"anyOf": [INTEGER, NUMBER]}, {"anyOf": [NUMBER, STRING]},
     f"$ {BRANCHES}?"),
    ("event type removed", {"oneOf": [event("a"), event("b"), event("c")]},
     {"oneOf": [event("c"), event("a")]}, "$ SUM_TYPE_NARROWED"),
    ("a change inside one event type", {"oneOf": [event("a", n=NUMBER), event("b", n=NUMBER)]},
     {"oneOf": [event("b", n=INTEGER), event("a", n=NUMBER)]}, f"n {BRANCHES}"),
    ("added inside a nullable object", opened(c={"oneOf": [NULL, OBJECT]}),
     opened(c={"oneOf": [NULL, opened(zip=STRING)]}), f"~c.zip {BRANCHES}"),

    ("nested paths", order(STRING, NUMBER), order(INTEGER, NUMBER | {"minimum": 0}),
     "customer.address.zip TYPE_CHANGED", "items[].price MINIMUM_ADDED"),
    ("a recursive schema widened", tree(INTEGER), tree(NUMBER)),
    ("a recursive schema narrowed", tree(NUMBER), tree(INTEGER), "value TYPE_NARROWED"),
    ("mutual recursion", mutual(STRING), mutual(NULL),
     "first.leaf TYPE_CHANGED", "second.a.leaf TYPE_CHANGED"),
    ("draft 7 ignores siblings of $ref", STRING, ref("s") | {"maxLength": 1, "definitions": {"s": STRING}}),
    ("2020-12 does not", STRING, DRAFT_2020 | ref("s") | {"maxLength": 1, "definitions": {"s": STRING}},
     "$ TYPE_CHANGED"),
]
# fmt: on
