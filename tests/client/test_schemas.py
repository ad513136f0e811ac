import json

import pytest

from schemalog import ApiError, IncompatibleSchema, InvalidSchema, Reference
from tests.support.schemas import record


def test_text_and_dict_are_the_same_schema(client):
    first = client.register("same", record(id="long"))
    assert client.register("same", json.loads(record(id="long"))) == first
    second = client.register("same", record(id="long", note=("string", "")))
    assert (first.version, second.version, second.id) == (1, 2, first.id + 1)
    assert client.versions("same") == [1, 2]


@pytest.mark.parametrize(
    ("text", "format", "provider"),
    [
        ('{"type": "object"}', "JSON", "json-schema"),
        ("message M { optional int32 a = 1; }", "PROTOBUF", "protobuf"),
    ],
)
def test_a_forgotten_format_is_named_and_its_provider_will_do(client, text, format, provider):
    for call in (client.register, client.check_compatibility):
        with pytest.raises(ApiError, match=f'If it is not Avro, pass format="{format}"'):
            call(provider, text)
    assert client.register(provider, text, format=provider) == client.register(provider, text, format=format)


def test_a_schema_is_read_by_version_id_and_guid(client):
    schema_id, _ = client.register(":.read:a", {"type": "string"})
    found = client.schema(":.read:a")
    assert (found.text, found.format, found.id, found.version) == ('"string"', "AVRO", schema_id, 1)
    assert client.schema(":.read:a", 1) == client.schema_by_id(schema_id, context="read") == found
    assert client.schema_by_guid(found.guid).text == found.text


def test_an_incompatible_schema_raises_with_the_conflicts_that_the_check_gives(client):
    client.register("grows", record(id="long"))
    assert client.check_compatibility("grows", record(id="double"))
    verdict = client.check_compatibility("grows", record(id="long", total="double"), version=1)
    assert not verdict
    with pytest.raises(IncompatibleSchema) as raised:
        client.register("grows", record(id="long", total="double"))
    assert raised.value.conflicts == verdict.conflicts
    (conflict,) = verdict.conflicts
    assert (conflict["path"], conflict["kind"]) == ("total", "READER_FIELD_MISSING_DEFAULT_VALUE")
    assert "default" in conflict["fix"]
    assert json.loads(conflict["witness"]).keys() == {"id"}
    assert client.versions("grows") == [1]


def test_an_invalid_schema_is_refused_and_never_called_compatible(client):
    client.register("invalid", '"int"')
    for call in (client.register, client.check_compatibility):
        with pytest.raises(ApiError) as raised:
            call("invalid", '"integer"')
        assert (raised.value.code, raised.value.error_code) == ("invalid_schema", 42201)
        with pytest.raises(InvalidSchema):
            call("invalid", " ")


@pytest.mark.parametrize(
    "reference",
    [Reference("Money", "money"), ("Money", "money", 1), {"name": "Money", "subject": "money", "version": 1}],
)
def test_a_reference_is_written_in_any_of_three_ways(client, reference):
    client.register("money", record("Money", cents="long"))
    client.register("priced", record(price="Money"), references=[reference])
    assert client.schema("priced", 1).references == (Reference("Money", "money", 1),)


@pytest.mark.parametrize("subject", ["a/b.proto", "..", ".", "50%2F", "é ?#&+", "pg://db:5432/shop"])
def test_any_name_is_a_subject(client, subject):
    client.register(subject, '"int"')
    assert client.schema(subject).subject == subject
    assert subject in client.subjects(subject)


def test_an_error_has_one_code_whichever_api_a_method_uses(client):
    codes = []
    for ask in (client.schema, client.describe_schema):
        with pytest.raises(ApiError) as raised:
            ask("never-registered")
        codes.append((raised.value.code, raised.value.error_code))
    assert codes == [("subject_not_found", 40401), ("subject_not_found", None)]
