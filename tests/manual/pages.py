"""The README and the docs, read into blocks, commands and links. docs/development.md explains the marks."""

import re
import shlex
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = [
    str(path.relative_to(ROOT))
    for pattern in ("README.md", "docs/**/*.md", "examples/**/*.md")
    for path in sorted(ROOT.glob(pattern))
]
SHELLS = ("sh", "console")


@dataclass(frozen=True)
class Block:
    where: str
    language: str
    marks: frozenset[str]
    file: str | None
    text: str

    @property
    def runs(self):
        return self.language in (*SHELLS, "python", "sql", "java") and "parse-only" not in self.marks

    def require_loopback(self):
        hosts = re.findall(r"(?:\b(?:https?|s3)://(?:[^/@\s]*@)?|--kafka |--host )([^/:\s'\"]+)", self.text)
        assert not self.runs or set(hosts) <= {"127.0.0.1"}, "a block that names another host is parse-only"


@dataclass(frozen=True)
class Command:
    text: str
    shown: str | None  # what a `console` block says that it prints


@cache
def _tokens(page):
    return MarkdownIt("commonmark").enable("table").parse((ROOT / page).read_text())


def _inline(page, kind):
    return [child for token in _tokens(page) for child in token.children or () if child.type == kind]


def blocks(page):
    for token in _tokens(page):
        if token.type in ("fence", "code_block"):
            language, *marks = token.info.split() or [""]
            file = next((mark.removeprefix("file=") for mark in marks if mark.startswith("file=")), None)
            others = frozenset(mark for mark in marks if not mark.startswith("file="))
            yield Block(f"{page}:{token.map[0] + 1}", language, others, file, token.content)


def code_spans(page):
    return [span.content for span in _inline(page, "code_inline")]


def links(page):
    targets = [link.attrs["href"] for link in _inline(page, "link_open")]
    return targets + [image.attrs["src"] for image in _inline(page, "image")]


def anchors(page):
    """As GitHub makes them from headings."""
    tokens = _tokens(page)
    headings = (tokens[at + 1].content for at, token in enumerate(tokens) if token.type == "heading_open")
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def commands(block):
    if block.language == "sh":
        return [Command(text, None) for text in _whole_commands(block.text)]
    before, *exchanges = re.split(r"^\$ ", block.text, flags=re.MULTILINE)
    assert not before, f"{block.where}: a console block starts with `$ `"
    typed = [next(_whole_commands(exchange)) for exchange in exchanges]
    return [Command(text, whole[len(text) :]) for text, whole in zip(typed, exchanges, strict=True)]


def _whole_commands(script):
    command = ""
    for line in script.splitlines(keepends=True):
        command += line
        try:
            has_words = bool(shlex.split(command, comments=True))
        except ValueError:  # an open quote
            continue
        if not line.endswith("\\\n"):
            if has_words:
                yield command
            command = ""
    assert not command, f"this command does not end: {command}"


def calls(command):
    """The arguments of each `schemalog` in a shell command, which may hold pipes and substitutions."""
    lexer = shlex.shlex(command.replace("\\\n", " "), posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    found, words = [], []
    for word in (*lexer, ";"):
        if word and set(word) <= set(lexer.punctuation_chars):
            found += [words[1:]] if words[:1] == ["schemalog"] else []
            words = []
        elif words or not re.match(r"\w+=", word):
            words.append(word)
    return found
