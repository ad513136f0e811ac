"""Finds what a `$ref` names, among a schema and its registered references. Nothing is ever fetched."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import IntEnum
from functools import lru_cache
from typing import Any, NoReturn
from urllib.parse import unquote, urljoin

import jsonschema_rs

from registry.formats import json_text
from registry.formats.base import Dependency, InvalidSchema
from registry.formats.json_schema.values import show
from registry.wording import clip


class Draft(IntEnum):
    V4 = 4
    V6 = 6
    V7 = 7
    V2019 = 2019
    V2020 = 2020


_DRAFTS = {
    "json-schema.org/draft-04/schema": Draft.V4,
    "json-schema.org/draft-06/schema": Draft.V6,
    "json-schema.org/draft-07/schema": Draft.V7,
    "json-schema.org/draft/2019-09/schema": Draft.V2019,
    "json-schema.org/draft/2020-12/schema": Draft.V2020,
}
_METASCHEMA = re.compile(r"https?://(json-schema\.org/draft[-/][\d-]+/(?:schema|meta/[a-z-]+))")
_SCHEME = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*:")
_INDEX = re.compile("[0-9]{1,9}")
_NO_BASE = "schemalog://references/"

DEFINITIONS = ("definitions", "$defs")
SCHEMA_MAPS = ("properties", "patternProperties", "dependentSchemas")
SCHEMA_LISTS = ("allOf", "anyOf", "oneOf", "prefixItems")
SINGLE_SCHEMAS = (
    *("additionalProperties", "unevaluatedProperties", "propertyNames"),
    *("items", "additionalItems", "unevaluatedItems", "contains"),
    *("not", "if", "then", "else"),
)
RECURSIVE_ANCHOR = ""  # `$recursiveAnchor` acts as a dynamic anchor without a name


@dataclass(eq=False, slots=True)
class Resource:
    """A document, or a part of one that has an `$id` of its own."""

    uri: str
    draft: Draft
    raw: Any
    reference_name: str  # empty in the schema's own text
    pointer: str = "#"
    outer: "Resource | None" = None
    anchors: dict[str, "Place"] = field(default_factory=dict)
    dynamic_anchors: dict[str, "Place"] = field(default_factory=dict)


@dataclass(frozen=True, eq=False, slots=True)
class Place:
    """A JSON value that stands where a schema should."""

    raw: Any
    resource: Resource
    pointer: str

    def __str__(self) -> str:
        name = self.resource.reference_name
        return clip(self.pointer, 300) + (f" of the reference {show(name)}" if name else "")


class Documents:
    def __init__(self, raw: Any, dependencies: tuple[Dependency, ...]) -> None:
        self._resources: dict[str, Resource] = {}
        self._places: dict[int, Place] = {}
        self.root = self._add(raw, _NO_BASE, "", Draft.V7)
        own = self.root.resource
        for dependency in dependencies:
            name = dependency.name.partition("#")[0]
            added = self._add(_load(dependency), _join(own.uri, name), dependency.name, own.draft)
            for base in (own.uri, _NO_BASE):
                self._resources[_join(base, name)] = added.resource

    def child(self, parent: Place, *keys: str | int) -> Place:
        raw, pointer = parent.raw, parent.pointer
        for key in keys:
            raw = raw[key]
            pointer += "/" + str(key).replace("~", "~0").replace("/", "~1")
        return self._places.get(id(raw)) or Place(raw, parent.resource, pointer)

    def resolve(self, referrer: Place, reference: str) -> Place:
        name, _, fragment = reference.partition("#")
        resource: Resource | None = self._named(referrer, name) if name else referrer.resource
        # Generators put an `$id` on every subschema and still mean `#/definitions/x` from the top.
        while resource:
            if found := self._inside(resource, unquote(fragment)):
                return found
            resource = resource.outer
        raise InvalidSchema(
            f"The $ref {show(reference)} at {referrer} points to nothing.",
            f"Define {show('#' + fragment)} in {show(name) if name else 'this schema'}, or correct the $ref.",
        )

    def _named(self, referrer: Place, name: str) -> Resource:
        uri = _join(referrer.resource.uri, name)
        if found := self._resources.get(uri) or self._resources.get(_join(_NO_BASE, name)):
            return found
        if (metaschema := _metaschema(uri)) is not None:
            self._resources[uri] = self._add(metaschema, uri, uri, Draft.V7).resource
            return self._resources[uri]
        raise InvalidSchema(
            f"The $ref to {show(name)} at {referrer} is not among the schema's references, "
            "and a $ref is never fetched.",
            "Register that schema under a subject of its own, then send this one with "
            f'"references": [{{"name": {json_text.dump(clip(name, 500))}, '
            '"subject": "<that subject>", "version": <its version>}].',
        )

    def _inside(self, resource: Resource, fragment: str) -> Place | None:
        if fragment and not fragment.startswith("/"):
            return resource.anchors.get(fragment)
        place = Place(resource.raw, resource, resource.pointer)
        for token in fragment.split("/")[1:]:
            key = token.replace("~1", "/").replace("~0", "~")
            if isinstance(place.raw, dict) and key in place.raw:
                place = self.child(place, key)
            elif isinstance(place.raw, list) and _INDEX.fullmatch(key) and int(key) < len(place.raw):
                place = self.child(place, int(key))
            else:
                break
        else:
            return place
        if fragment.startswith("/$defs/"):  # Confluent looks in both
            return self._inside(resource, "/definitions" + fragment.removeprefix("/$defs"))
        return None

    def _add(self, raw: Any, uri: str, reference_name: str, default: Draft) -> Place:
        resource = Resource(uri, _draft_of(raw, default), raw, reference_name)
        return self._index(Place(raw, resource, "#"))

    def _index(self, place: Place) -> Place:
        raw, resource = place.raw, place.resource
        if not isinstance(raw, dict):
            return place
        name, _, anchor = _identifier(place).partition("#")
        if name:
            uri = _join(resource.uri, name)
            if raw is resource.raw:
                resource.uri = uri
            else:
                draft = _draft_of(raw, resource.draft)
                resource = Resource(uri, draft, raw, resource.reference_name, place.pointer, resource)
                place = Place(raw, resource, place.pointer)
            self._resources.setdefault(uri, resource)
        self._places[id(raw)] = place
        for label in (anchor, raw.get("$anchor"), raw.get("$dynamicAnchor")):
            if label and isinstance(label, str):
                resource.anchors.setdefault(label, place)
        if isinstance(raw.get("$dynamicAnchor"), str):
            resource.dynamic_anchors[raw["$dynamicAnchor"]] = place
        if raw.get("$recursiveAnchor") is True and raw is resource.raw:
            resource.dynamic_anchors[RECURSIVE_ANCHOR] = place
        for keys in _subschema_keys(raw):
            self._index(self.child(place, *keys))
        return place


def _subschema_keys(raw: dict[str, Any]) -> Iterator[tuple[str | int, ...]]:
    for keyword, value in raw.items():
        if keyword in (*DEFINITIONS, *SCHEMA_MAPS, "dependencies") and isinstance(value, dict):
            yield from ((keyword, name) for name in value)
        elif keyword in (*SCHEMA_LISTS, "items") and isinstance(value, list):
            yield from ((keyword, index) for index in range(len(value)))
        elif keyword in SINGLE_SCHEMAS:
            yield (keyword,)


def _identifier(place: Place) -> str:
    draft = place.resource.draft
    if "$ref" in place.raw and draft <= Draft.V7 and place.raw is not place.resource.raw:
        return ""
    identifier = place.raw.get("id" if draft == Draft.V4 else "$id")
    return identifier if isinstance(identifier, str) else ""


def _draft_of(raw: Any, default: Draft) -> Draft:
    declared = raw.get("$schema") if isinstance(raw, dict) else None
    if not isinstance(declared, str):
        return default
    return _DRAFTS.get(declared.partition("://")[2].removesuffix("#"), Draft.V7)


def _join(base: str, name: str) -> str:
    if _SCHEME.match(name):
        return name
    # urljoin only resolves against the schemes it knows.
    scheme, _, rest = base.partition(":")
    try:
        return scheme + urljoin(f"http:{rest}", name).removeprefix("http")
    except ValueError:
        return name


def _load(dependency: Dependency) -> Any:
    try:
        raw = json_text.load(dependency.text)
        json_text.dump(raw)  # refuses half a surrogate pair
    except InvalidSchema as error:
        message = f"The reference {show(dependency.name)} is no JSON Schema. {error.message}"
        raise InvalidSchema(message, error.hint) from None
    return raw


@lru_cache(maxsize=64)
def _metaschema(uri: str) -> Any:
    """The copy that is built into jsonschema-rs, or None."""
    found = _METASCHEMA.fullmatch(uri)
    if not found:
        return None
    known = ("http://" if "draft-" in uri else "https://") + found[1]
    referrer = {"$schema": re.sub("meta/.*", "schema", known), "$ref": known}
    try:
        registry = jsonschema_rs.Registry([(_NO_BASE, referrer)], retriever=_refuse_to_fetch)
        return registry.resolver(_NO_BASE).lookup(known).contents
    except (ValueError, jsonschema_rs.ReferencingError):
        return None


def _refuse_to_fetch(uri: str) -> NoReturn:
    raise LookupError(uri)
