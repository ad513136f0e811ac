"""Names and values as SQL text, and the refusal of a statement. Nothing heavy is loaded here."""

from registry.errors import Refusal


class BadStatement(Refusal):
    """SQL that cannot be read, or cannot be run as it stands."""


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
