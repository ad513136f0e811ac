"""Confluent's `decimal` and `decimals.*`. The library has no such type, so a decimal travels as its text.

That is sound only while it goes straight to a function that knows it, which `prepare` makes sure of.
"""

import decimal
import operator
from collections.abc import Callable
from decimal import Decimal
from functools import partial
from typing import Any

from cel_expr_python import cel

from registry.payloads.expressions.functions import declare
from registry.payloads.expressions.syntax import Tree, parts

MAX_DIGITS = 1000

_EXACT = decimal.Context(MAX_DIGITS, traps=[decimal.Inexact, decimal.InvalidOperation])
_ROUNDED = decimal.Context(38, decimal.ROUND_HALF_UP)  # Confluent's, for quotients and roots
_TESTS = {"eq": operator.eq, "lt": operator.lt, "le": operator.le, "gt": operator.gt, "ge": operator.ge}
_OF_TWO: dict[str, Callable[..., Decimal]] = {
    "add": _EXACT.add,
    "sub": _EXACT.subtract,
    "mul": _EXACT.multiply,
    "div": _ROUNDED.divide,
    "mod": _EXACT.remainder,
    "greatest": max,
    "least": min,
}
_OF_ONE: dict[str, Callable[..., Decimal]] = {"sqrt": _ROUNDED.sqrt, "neg": _EXACT.minus, "abs": _EXACT.abs}
_ROUNDINGS = {
    "round": decimal.ROUND_HALF_UP,
    "trunc": decimal.ROUND_DOWN,
    "floor": decimal.ROUND_FLOOR,
    "ceil": decimal.ROUND_CEILING,
}
_EQUALITY = {"_==_": "@decimals.eq", "_!=_": "@decimals.ne"}


class LooseDecimal(Exception):
    """A decimal goes where its text would mean something else."""


def prepare(tree: Tree) -> bool:
    """Whether the expression uses these functions. Makes its `==` numeric. Raises LooseDecimal."""
    calls = parts(tree, "Call")
    taken = 0
    for call in calls:
        given = sum(_gives_decimal(each.call) for each in call.args)
        if given and call.function in _EQUALITY:
            call.function = _EQUALITY[call.function]
        if _is_ours(call) or call.function in ("double", *_EQUALITY.values()):
            taken += given
    if taken != sum(map(_gives_decimal, calls)):
        raise LooseDecimal
    return any(map(_is_ours, calls))


def _is_ours(call: Tree) -> bool:
    return bool(call.function == "decimal" or call.target.name.text == "decimals")


def _gives_decimal(call: Tree) -> bool:
    return _is_ours(call) and call.function not in (*_TESTS, "sign")


def declarations() -> list[cel.FunctionDecl]:
    one, two, flag, text = [cel.Type.DYN], [cel.Type.DYN] * 2, cel.Type.BOOL, cel.Type.STRING
    roundings = {name: partial(_round, mode) for name, mode in _ROUNDINGS.items()}
    return [
        declare("decimal", lambda *given: str(_read(*given)), text, one, [cel.Type.BYTES, cel.Type.INT]),
        declare("decimals.sign", _run(lambda number: int(number.compare(0))), cel.Type.INT, one),
        *(declare(f"decimals.{name}", _run(run), flag, two) for name, run in _TESTS.items()),
        *(declare(f"decimals.{name}", _run(run), text, two) for name, run in _OF_TWO.items()),
        *(declare(f"decimals.{name}", _run(run), text, one) for name, run in _OF_ONE.items()),
        *(declare(f"decimals.{name}", _run(run), text, one, two) for name, run in roundings.items()),
        declare(_EQUALITY["_==_"], _run(operator.eq), flag, two),
        declare(_EQUALITY["_!=_"], _run(operator.ne), flag, two),
    ]


def _run(function: Callable[..., Any]) -> Callable[..., Any]:
    def run(*given: Any) -> Any:
        try:
            result = function(*map(_read, given))
        except ArithmeticError:
            raise ValueError(f"the decimal is undefined, or has over {MAX_DIGITS:,} digits") from None
        return str(result) if isinstance(result, Decimal) else result

    return run


def _round(mode: str, number: Decimal, scale: Decimal = Decimal(0)) -> Decimal:
    return number.quantize(_EXACT.scaleb(1, -scale), mode, decimal.Context(MAX_DIGITS))


def _read(value: Any, scale: int | None = None) -> Decimal:
    if hasattr(value, "scale"):  # Protobuf's confluent.type.Decimal
        value, scale = value.value, value.scale
    try:
        if scale is not None and len(value) <= MAX_DIGITS:
            return _EXACT.scaleb(int.from_bytes(value, signed=True), -scale)
        if type(value) in (int, float, str) and (number := _EXACT.create_decimal(str(value))).is_finite():
            return number
    except ArithmeticError:
        pass
    raise ValueError(f"a value is not a decimal of up to {MAX_DIGITS:,} digits")
