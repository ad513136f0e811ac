"""Changes that keep an input well formed. Flipping bytes alone seldom gets past a JSON or a YAML parser."""

import json
import re
from copy import deepcopy

from tests.fuzz.targets import SEPARATOR

_TOKEN = re.compile(rb"\w+|\s+|.", re.DOTALL)
_NUMBERS = [0, 1, -1, 2, 0.5, -0.0, 39, 256, 2**31, 2**53 + 1, 2**63, -(2**63) - 1, 10**40, 1e308, 5e-324]
_TEXTS = [
    "",
    " ",
    ".",
    "#",
    "a.b",
    "1",
    "\0",
    "\n",
    "'",
    '"',
    "`",
    "\\",
    "é",
    "İ",
    "²",
    "٣",
    "\u2028",
    "\U0001f600",
]
_VALUES = [None, True, False, [], {}, [[]], [None], "\ud800", *_NUMBERS, *_TEXTS]
_TOKENS = [str(it).encode() for it in (*_NUMBERS, *_TEXTS, "9" * 5000, "1e99999", "nan", "null", "\\ud800")]


def mutated(data, random, donors, flip_bytes):
    """`donors` are inputs to borrow from."""
    parts = data.split(SEPARATOR)
    at = random.randrange(len(parts))
    donor = random.choice(random.choice(donors).split(SEPARATOR))
    choice = random.random()
    if choice < 0.3:
        parts[at] = flip_bytes(parts[at])
    elif choice < 0.85 and (changed := _as_json(parts[at], donor, random)):
        parts[at] = changed
    else:
        parts[at] = _as_tokens(parts[at], donor, random)
    return SEPARATOR.join(parts)


def _as_tokens(data, donor, random):
    tokens, borrowed = _TOKEN.findall(data), _TOKEN.findall(donor)
    at, start = random.randint(0, len(tokens)), random.randint(0, len(borrowed))
    words = [index for index, token in enumerate(tokens) if token.isalnum()]
    if words and random.random() < 0.6:
        others = [token for token in borrowed if token.isalnum()]
        tokens[random.choice(words)] = random.choice(random.choice([others or _TOKENS, _TOKENS]))
    else:
        tokens[at : at + random.choice([0, 1, 4])] = borrowed[start : start + random.choice([0, 1, 4, 12])]
    return b"".join(tokens)


def _as_json(data, donor, random):
    try:
        root = [json.loads(data)]
        places = list(_places(root))
        try:
            sources = list(_places([json.loads(donor)]))
        except ValueError:
            sources = places
        (holder, key), (source, source_key) = random.choice(places), random.choice(sources)
        value = deepcopy(random.choice([source[source_key], random.choice(_VALUES)]))
        choice = random.random()
        if choice < 0.15 and holder is not root:
            del holder[key]
        elif choice < 0.5 and isinstance(holder, dict):
            holder[str(source_key) if choice < 0.45 else random.choice(_TEXTS)] = value
        elif choice < 0.5 and holder is not root:
            holder.insert(key, value)
        else:
            holder[key] = value
        return json.dumps(root[0]).encode()
    except (ValueError, RecursionError):
        return None


def _places(holder):
    for key, value in holder.items() if isinstance(holder, dict) else enumerate(holder):
        yield holder, key
        if isinstance(value, dict | list):
            yield from _places(value)
