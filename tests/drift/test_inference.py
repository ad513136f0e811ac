"""An inferred file is a contract, and its samples are valid against it."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from registry.formats import columns
from registry.formats.columns.names import words
from schemalog import Client
from tests.cli.shell import ok, run

SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False)
TEXTS = st.text(max_size=4) | st.sampled_from(
    ["2026-01-02", "2026-02-30", "2026-01-02T03:04:05Z", "2026-01-02 03:04:05", "2026-01-02 03:04:05.1+01:00"]
)
KEYS = st.sampled_from(["a", "b", "no", "12345", "", " a", "a: b\n", "\u2028"])
VALUES = st.recursive(
    SCALARS | TEXTS, lambda held: st.lists(held, max_size=3) | st.dictionaries(KEYS, held), max_leaves=6
)


@pytest.fixture(scope="module")
def client():
    with Client() as client:  # nothing here asks a server
        yield client


def inferred(client, folder, data):
    config = folder / "inferred.yaml"
    config.write_text(client.infer_from_file(data)["config"], encoding="utf-8")
    report = client.validate(None, data, config=config)
    assert report, report.errors
    return config.read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (b'{"a": 1, "b": "x"}\n{"a": 1.5, "c": null}', "a double, b string?, c json?"),
        (b'[{"a": [], "b": 1}, {"a": [1, null], "b": "x"}]', "a list<integer?>, b union<integer, string>"),
        (b'{"a": {"100234": 1}, "b": "2026-01-02T03:04:05Z"}', "a map<string, integer>, b timestamptz"),
        (
            b"id,zip,ok,kg\n1,01234,true,1\n2,99999,FALSE,2.5\n3,1,,n/a\n",
            "id integer, zip string, ok boolean?, kg double?",
        ),
        (b"day;at;note\n2026-01-02;2026-01-02 03:04:05;\n", "day date, at timestamp, note string?"),
        (b",name\n0,ann\n1,bo\n", "name string"),
    ],
)
def test_types_are_told_from_the_samples(client, tmp_path, data, expected):
    fields = columns.to_type(inferred(client, tmp_path, data).partition("spec: |\n")[2]).fields
    assert ", ".join(f"{f.name} {words(f.type)}{'?' * f.type.nullable}" for f in fields) == expected


@settings(derandomize=True, deadline=None, database=None, max_examples=25)
@given(st.lists(st.dictionaries(KEYS, VALUES), min_size=1, max_size=3))
def test_any_samples_are_valid_against_what_they_gave(client, tmp_path_factory, values):
    assert inferred(client, tmp_path_factory.getbasetemp(), "\n".join(map(json.dumps, values)).encode())


def test_the_command_counts_what_it_left_out_and_overwrites_nothing(tmp_path):
    (tmp_path / "readings.jsonl").write_text('{"a": 1}\n{"a": oops}\n')
    line = f"schema infer {tmp_path}/readings.jsonl -o {tmp_path}/out.yaml"
    assert "from 1 record, leaving out 1" in ok(line).err
    assert 'name: "readings"' in (tmp_path / "out.yaml").read_text()
    assert [run(each).code for each in (line, "schema infer", f"{line} --topic t")] == [1, 2, 2]


@pytest.mark.parametrize("cell", ["21.5", "2026-01-02T03:04:05Z"])
def test_a_first_row_of_readings_is_not_taken_for_the_header(tmp_path, cell):
    (tmp_path / "bare.csv").write_text(f"d1,{cell},ok\nd2,{cell},ok\n")
    assert "--columns" in run(f"schema infer {tmp_path}/bare.csv").err
    assert "from 2 records" in ok(f"schema infer {tmp_path}/bare.csv --columns a,b,c").err
