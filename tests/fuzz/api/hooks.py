"""Runs inside schemathesis. Names what exists, or few requests would get past a 404."""

import json
import os
from pathlib import Path
from random import Random

import schemathesis

KNOWN = json.loads(Path(os.environ["FUZZ_KNOWN"]).read_text())
# JSON can spell these, and schemathesis seldom or never does. The relay turns the first into a surrogate.
AWKWARD = {str: ["HALF_A_PAIR", "a\0", "x" * 70_000], int: [2**63, -(2**63) - 1, 10**400]}


def with_known_values(value, random):
    if isinstance(value, list):
        return [with_known_values(item, random) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        key: random.choice(KNOWN[key])
        if key in KNOWN and not isinstance(item, dict | list) and random.random() < 0.75
        else with_known_values(item, random)
        for key, item in value.items()
    }


def with_awkward_values(value, random):
    if isinstance(value, list):
        return [with_awkward_values(item, random) for item in value]
    if isinstance(value, dict):
        return {key: with_awkward_values(item, random) for key, item in value.items()}
    return random.choice(AWKWARD[type(value)]) if type(value) in AWKWARD and random.random() < 0.25 else value


@schemathesis.hook
def before_call(context, case, kwargs):
    random = Random(repr((case.path_parameters, case.query, case.body)))  # a repeated case is sent alike
    case.body = with_known_values(case.body, random)
    if random.random() < 0.4:
        case.body = with_awkward_values(case.body, random)
    if case.method != "DELETE" or random.random() < 0.05:  # or little would be left
        case.path_parameters = with_known_values(case.path_parameters, random)
    case.query = with_known_values(case.query, random)
    if case.query and "wait" in case.query:
        case.query["wait"] = 0
    if case.query and random.random() < 0.9:
        case.query.pop("authorize_for", None)
