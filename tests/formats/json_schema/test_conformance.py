import json

from tests.formats.json_schema.building import assert_witnesses_hold, conflicts
from tests.support.needs import shared_file


def test_confluents_cases_get_its_verdicts_and_kinds_and_nearly_all_get_a_witness():
    cases = json.loads(shared_file("conformance/jsonschema-compat.json").read_text())
    everything = []
    for case in cases:
        found = conflicts(case["old"], case["new"])
        assert (not found) == case["backward_compatible"], case["name"]
        assert {conflict.kind for conflict in found} <= {text.split()[0] for text in case["differences"]}, (
            case
        )
        assert_witnesses_hold(found, case["old"], case["new"])
        everything += found
    assert len(cases) == 174
    assert sum(conflict.witness is not None for conflict in everything) >= 0.95 * len(everything)
