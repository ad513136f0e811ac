"""Regular expressions as users write them for JavaScript or Java, on an engine whose work is bounded."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import jsonschema_rs

MAX_BACKTRACKS = 1_000_000
# A search that retries a lookaround at every position is quadratic, and counts few backtracks.
MAX_UNANCHORED_CHARACTERS = 10_000

_TOKEN = re.compile(r"\\Q.*?(?:\\E|\Z)|\\[pP]\{\w+\}|\\.|\[\^\]|\{\d+(?:,\d*)?\}|.", re.DOTALL)
_CLASS_ESCAPE = re.compile(r"\\[dDwWsSh]|\\[pP]\{.*")
_JAVA_CLASSES = {
    r"\h": r" \t\xA0",
    r"\p{Alnum}": "a-zA-Z0-9",
    r"\p{Blank}": r" \t",
    r"\p{Graph}": "!-~",
    r"\p{Print}": " -~",
    r"\p{XDigit}": "0-9a-fA-F",
}
_OUTSIDE_A_CLASS = {"{": r"\{", "}": r"\}", "[^]": r"[\s\S]", r"\Z": r"\n?$"}


@dataclass(frozen=True, slots=True)
class Pattern:
    text: str  # in the engine's syntax
    backtracks: bool
    _validator: jsonschema_rs.Validator

    @property
    def needs_short_text(self) -> bool:
        return self.backtracks and "^" not in self.text.replace("[^", "") and r"\A" not in self.text

    def finds(self, text: str) -> bool:
        return self._validator.is_valid(text)


def compile_schemas(schemas: list[Any], entry: dict[str, Any], backtracks: bool) -> jsonschema_rs.Validator:
    """A validator for `entry`, which refers to `schemas` as `#/schemas/N`.

    Under a keyword of our own they escape the metaschema, which would refuse every Java-only pattern.
    """
    engine = jsonschema_rs.FancyRegexOptions(MAX_BACKTRACKS) if backtracks else jsonschema_rs.RegexOptions()
    return jsonschema_rs.Draft202012Validator(
        {**entry, "schemas": schemas}, offline=True, validate_formats=True, pattern_options=engine
    )


@lru_cache(maxsize=1024)
def compile_pattern(written: str) -> Pattern | None:
    """None if neither engine can run it."""
    for text in (written, _respell(written)):
        for backtracks in (False, True):
            try:
                validator = compile_schemas([{"pattern": text}], {"$ref": "#/schemas/0"}, backtracks)
            except ValueError:
                continue
            return Pattern(text, backtracks, validator)
    return None


def finds(written: str, text: str) -> bool:
    pattern = compile_pattern(written)
    return pattern is not None and pattern.finds(text)


def _respell(written: str) -> str:
    """Spells out what lenient engines take for granted, such as the hyphen in `[\\w-.]`."""
    tokens = ["", *_TOKEN.findall(written), ""]
    spelled, in_class = [], False
    for before, token, after in zip(tokens, tokens[1:], tokens[2:], strict=False):
        if token.startswith(r"\Q"):
            token = re.sub(r"[!-/:;=?@\[-^`{-~]", r"\\\g<0>", token[2:].removesuffix(r"\E"))
        elif token in _JAVA_CLASSES:
            token = _JAVA_CLASSES[token] if in_class else f"[{_JAVA_CLASSES[token]}]"
        elif token in ("[", "]"):
            in_class = token == "["
        elif not in_class:
            token = _OUTSIDE_A_CLASS.get(token, token)
        elif token == "-" and (_CLASS_ESCAPE.match(before) or _CLASS_ESCAPE.match(after)):
            token = r"\-"
        spelled.append(token)
    return "".join(spelled)
