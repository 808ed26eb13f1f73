"""Evaluates the Python expressions in a xacro file, without letting them do anything else.

Only the syntax, functions and methods listed here exist, and every value is bounded in size.
"""

import ast
import math
import operator
import re
from collections import ChainMap
from collections.abc import Callable, Iterable
from typing import Any

from robosim.errors import BadInput

MAX_SIZE = 50_000  # characters and items in one value
_MAX_RANGE = 1000
_MAX_STEPS = 5000  # of one expression

_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.BitXor: operator.xor,
    ast.UAdd: operator.pos,
    ast.USub: operator.neg,
    ast.Not: operator.not_,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Is: operator.is_,
    ast.IsNot: operator.is_not,
    ast.In: lambda item, items: item in items,
    ast.NotIn: lambda item, items: item not in items,
}
_METHODS: dict[type, str] = {
    str: "split strip lstrip rstrip lower upper startswith endswith find replace join",
    list: "pop index count",
    dict: "get keys values items",
}
_MATHS = (
    "pi e tau inf sin cos tan asin acos atan atan2 sinh cosh tanh radians degrees sqrt pow exp "
    "log log2 log10 hypot fabs floor ceil trunc fmod copysign isclose isnan isinf"
)


def _range(*bounds: int) -> list[int]:
    if len(range(*bounds)) > _MAX_RANGE:
        raise BadInput(f"a range is longer than the limit of {_MAX_RANGE}")
    return list(range(*bounds))


def _map(kind: type, items: Iterable[Any]) -> list[Any]:
    if kind not in (int, float, str):
        raise BadInput("map is allowed only with int, float or str")
    return [kind(item) for item in items]


MATHS = {name: getattr(math, name) for name in _MATHS.split()}
BUILTINS: dict[str, Any] = {
    **{kind.__name__: kind for kind in (bool, int, float, str, list, tuple, dict)},
    **{call.__name__: call for call in (abs, min, max, sum, len, all, any, sorted, isinstance)},
    "round": lambda number, digits=None: round(float(number), digits),
    "zip": lambda *lists: list(zip(*lists, strict=False)),
    "enumerate": lambda items: list(enumerate(items)),
    "range": _range,
    "map": _map,
}


def evaluate(expression: str, names: Any) -> Any:
    """Return the value of an expression, in which `names` gives the value of each name."""
    return _Evaluation().value(ast.parse(expression.strip(), mode="eval").body, names)


def size(value: Any) -> int:
    """Return roughly how long a value would be as text, and refuse one that is too long."""
    total, waiting = 0, [value]
    while waiting:
        match item := waiting.pop():
            case str() | bytes():
                total += len(item)
            case int() if item.bit_length() > 128:
                raise BadInput("a number is too large")
            case list() | tuple():
                waiting.extend(item)
            case dict() if type(item) is dict:
                waiting.extend(item.items())
        total += 1
        _check(total)
    return total


def _check(length: int) -> None:
    if length > MAX_SIZE:
        raise BadInput(f"a value is longer than the limit of {MAX_SIZE} characters")


class _Evaluation:
    """Walks one expression's syntax tree, and counts the work."""

    def __init__(self) -> None:
        self._steps = self._size = 0

    def value(self, node: ast.expr, names: Any) -> Any:
        result = self._unchecked(node, names)
        self._steps += 1
        self._size += size(result)
        if self._steps > _MAX_STEPS or self._size > 20 * MAX_SIZE:
            raise BadInput("an expression takes too many steps")
        return result

    def _unchecked(self, node: ast.expr, names: Any) -> Any:
        def value(child: ast.expr | None) -> Any:
            return child and self.value(child, names)

        match node:
            case ast.Constant(constant):
                return constant
            case ast.Name(name):
                if name not in names:
                    raise BadInput(f"the property {name!r} is not defined")
                return names[name]
            case ast.UnaryOp(sign, operand) if type(sign) in _OPERATORS:
                return _OPERATORS[type(sign)](value(operand))
            case ast.BinOp(left, sign, right) if type(sign) in _OPERATORS:
                return _arithmetic(value(left), sign, value(right))
            case ast.BoolOp(word, operands):
                for operand in operands:
                    if bool(result := value(operand)) == isinstance(word, ast.Or):
                        break
                return result
            case ast.Compare(first, signs, others):
                sides = [value(side) for side in (first, *others)]
                return all(_OPERATORS[type(s)](*sides[i : i + 2]) for i, s in enumerate(signs))
            case ast.IfExp(condition, then, otherwise):
                return value(then if value(condition) else otherwise)
            case ast.List(items):
                return [value(item) for item in items]
            case ast.Tuple(items):
                return tuple(value(item) for item in items)
            case ast.Subscript(whole, ast.Slice(start, stop, step)):
                return value(whole)[value(start) : value(stop) : value(step)]
            case ast.Subscript(whole, index):
                return _item(value(whole), value(index))
            case ast.Attribute(whole, name) if not name.startswith("__"):
                return _item(value(whole), name)
            case ast.ListComp(item, [ast.comprehension(ast.Name(name), items, conditions)]):
                scopes = (ChainMap({name: each}, names) for each in value(items))
                kept = (s for s in scopes if all(self.value(test, s) for test in conditions))
                return [self.value(item, scope) for scope in kept]
            case ast.Call(callee, arguments, keywords):
                positional = [value(argument) for argument in arguments]
                named = {str(keyword.arg): value(keyword.value) for keyword in keywords}
                if isinstance(callee, ast.Attribute):
                    return _method(value(callee.value), callee.attr, positional, named)
                return value(callee)(*positional, **named)
        raise BadInput(f"{ast.unparse(node)[:60]!r} is not allowed in an expression")


def _arithmetic(left: Any, sign: ast.operator, right: Any) -> Any:
    """Apply an operator, unless its result would be too large to make."""
    match left, sign, right:
        case (int(), ast.Pow(), int()) if abs(right) > 128:
            raise BadInput("a power is too large")
        case (int(count), ast.Mult(), items) | (items, ast.Mult(), int(count)):
            _check(count * len(items) if isinstance(items, str | bytes | list | tuple) else 0)
        case (str() | bytes(), ast.Mod(), _) if re.search(r"[*(]|\d{3}", str(left)):
            raise BadInput("a format is too wide")
    return _OPERATORS[type(sign)](left, right)


def _item(whole: Any, key: Any) -> Any:
    """Index a list, text or table. A dot reaches only into tables, never into Python's objects."""
    if isinstance(whole, dict):
        if key not in whole:
            raise BadInput(f"{key!r} is not defined")
        return whole[key]
    if isinstance(whole, str | list | tuple) and isinstance(key, int):
        return whole[key]
    raise BadInput(f"{key!r} is not allowed in an expression")


def _method(whole: Any, name: str, positional: list[Any], named: dict[str, Any]) -> Any:
    if name not in _METHODS.get(type(whole), "").split():
        return _item(whole, name)(*positional, **named)  # such as math.sin
    if name in ("replace", "join"):
        _check(len(whole) * size(positional) // 100)
    result = getattr(whole, name)(*positional, **named)
    return list(result) if name in ("keys", "values", "items") else result
