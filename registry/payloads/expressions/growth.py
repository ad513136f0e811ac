"""How large an expression's values can get. The library bounds iterations, but not memory.

A few `map` or `replace` calls in a row can square a text's length each, so that is refused before it runs:
when it is compiled, for a small record, and again for each larger one.
"""

from collections.abc import Mapping
from typing import Any

from google.protobuf.message import Message

from registry.payloads.expressions.paths import Path, path_of
from registry.payloads.expressions.syntax import Tree, parts

ASSUMED_INPUT_BYTES = 1000
MAX_BYTES = 100_000_000
MAX_BYTES_FOR_RECORD = 1_000_000_000

_MAX_ITERATIONS = 10_000  # the library's
_MAX_NESTED_LOOPS = 6  # each is looked at twice
_DEPTH = ""  # kept among the variables, under a name that none has
_REPEATING = ("replace", "join")  # these can put an argument at every position of their target
_SMALL = {"size", "_==_", "_!=_", "_<_", "_<=_", "_>_", "_>=_", "_&&_", "_||_", "!_", "@in", "matches"}
_SMALL |= {"_-_", "_*_", "_/_", "@divide", "_%_", "int", "double", "startsWith", "endsWith", "contains"}


class TooLarge(Exception):
    pass


def check_growth(tree: Tree) -> None:
    """Raises TooLarge."""
    _Estimate({}, MAX_BYTES).size(tree, {})


def can_multiply(tree: Tree) -> bool:
    return bool(parts(tree, "Loop")) or any(call.function in _REPEATING for call in parts(tree, "Call"))


def check_growth_for(tree: Tree, values: Mapping[str, Any]) -> None:
    """Raises TooLarge."""
    if len(repr(values)) > ASSUMED_INPUT_BYTES:
        _Estimate(values, MAX_BYTES_FOR_RECORD).size(tree, {})


class _Estimate:
    def __init__(self, values: Mapping[str, Any], limit: int) -> None:
        self._values = values
        self._limit = limit
        self._measured: dict[Path, int] = {}

    def _measure(self, path: Path) -> int:
        if path not in self._measured:
            value: Any = self._values
            for step in path:
                if isinstance(value, dict):
                    value = value.get(step)
                elif isinstance(value, Message) and isinstance(step, str):
                    value = getattr(value, step, value)
            self._measured[path] = len(repr(value))
        return self._measured[path]

    def size(self, tree: Tree, bound: Mapping[str, int]) -> int:
        if (path := path_of(tree)) and path[0] in self._values and path[0] not in bound:
            size = self._measure(path)
        elif tree.HasField("name"):
            size = bound.get(tree.name.text, ASSUMED_INPUT_BYTES)
        elif tree.HasField("select"):
            size = self.size(tree.select.operand, bound)
        elif tree.HasField("call"):
            size = self._of_call(tree.call, bound)
        elif tree.HasField("loop"):
            size = self._of_loop(tree.loop, bound)
        else:
            held = [
                *tree.list.items,
                *(part for entry in tree.map.entries for part in (entry.key, entry.value)),
            ]
            size = tree.constant.ByteSize() + sum(self.size(each, bound) for each in held)
        if size > self._limit:
            raise TooLarge
        return size

    def _of_call(self, call: Tree, bound: Mapping[str, int]) -> int:
        target, args = self.size(call.target, bound), [self.size(each, bound) for each in call.args]
        if call.function in _REPEATING and len(args) > (place := call.function == "replace"):
            is_constant = call.args[place].HasField("constant")
            return target * max(1, len(call.args[place].constant.string) if is_constant else args[place])
        return 1 if call.function in _SMALL else target + sum(args)

    def _of_loop(self, loop: Tree, bound: Mapping[str, int]) -> int:
        """The items share the range's size; what the step adds besides is added for each of them."""
        if (depth := bound.get(_DEPTH, 0) + 1) > _MAX_NESTED_LOOPS:
            raise TooLarge
        inner = {**bound, _DEPTH: depth, loop.result_variable: 0}
        whole, start = self.size(loop.range, bound), self.size(loop.start, bound)
        step = self.size(loop.step, {**inner, loop.variable: whole})
        besides = self.size(loop.step, {**inner, loop.variable: 0})
        total = start + step + min(whole, _MAX_ITERATIONS) * besides
        return self.size(loop.result, {**bound, loop.result_variable: total})
