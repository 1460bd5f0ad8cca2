"""Formulas over a log's columns, such as ``(`TIC101.PV` - `TIC101.SP`) ** 2``.

Python's parser reads the text, and only the forms below are given a meaning. Nothing is executed.
True is 1 and false is 0, and whatever is computed from a blank is blank.
"""

import ast
import functools
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from fewstep.core.arrays import Floats
from fewstep.core.errors import SettingError
from fewstep.core.limits import refuse_past

LONGEST_FORMULA = 1000

type Numbers = Callable[[str, int], Floats]
"""A column's values, from its name and a shift: -1 for the row above, and 1 for the row below."""
type Words = Callable[[str, str], tuple[Floats, float]]
"""A column's cells and a quoted text, as numbers that compare as they do."""

# The spellings of spreadsheets, SQL and pandas.
_RESPELLED = {"^": "**", "=": "==", "<>": "!=", "&": " and ", "|": " or ", "−": "-"}
_RESPELLED |= {"&&": " and ", "||": " or "} | {word: word for word in ("and", "or", "not", "in")}
_QUOTED = r"""`[^`]*`|'[^']*'|"[^"]*\""""
_TOKEN = re.compile(rf"{_QUOTED}|[=!<>]=|<>|&&|\|\||\w+|.", re.DOTALL)
_SHIFTS = {"prev": -1, "next": 1}
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
    ast.Not: lambda x: 1 - np.abs(np.sign(x)),
    ast.And: lambda x, y: np.abs(np.sign(x) * np.sign(y)),
    ast.Or: lambda x, y: np.sign(np.abs(x) + np.abs(y)),
    ast.Lt: lambda x, y: np.heaviside(y - x, 0),
    ast.LtE: lambda x, y: np.heaviside(y - x, 1),
    ast.Gt: lambda x, y: np.heaviside(x - y, 0),
    ast.GtE: lambda x, y: np.heaviside(x - y, 1),
    ast.Eq: lambda x, y: 1 - np.abs(np.sign(x - y)),
    ast.NotEq: lambda x, y: np.abs(np.sign(x - y)),
}
_OF_ONE = {"abs": np.abs, "sqrt": np.sqrt, "exp": np.exp, "log": np.log}
_OF_ONE |= {"sin": np.sin, "cos": np.cos, "tanh": np.tanh}
_OF_MANY = {"min": np.minimum, "max": np.maximum}


class Formula:
    """
    >>> Formula("cost", "max(`a b` - 1, 0) ^ 2 + (2 < `a b` <= 3)")(lambda *_: np.arange(5.0))
    array([0., 0., 1., 5., 9.])
    """

    def __init__(self, option: str, text: str) -> None:
        refuse_past(LONGEST_FORMULA, len(text), "characters in a formula")
        self.text, self._option, self._quoted = text, option, dict[str, str]()
        self.uses: list[tuple[str, int]] = []
        """The name and the shift of each column that it reads."""
        try:
            self._tree = ast.parse(_TOKEN.sub(self._respelled, text).strip(), mode="eval").body
            self(self._noted, lambda name, text: (self._noted(name, 0), 0.0))
        except SyntaxError, RecursionError, MemoryError, OverflowError:
            bare = re.sub(_QUOTED, "", text)
            is_open = bare.count("(") != bare.count(")")
            raise self._error("has an unmatched bracket" if is_open else "cannot be read") from None

    def __call__(self, numbers: Numbers, words: Words | None = None) -> Floats:
        with np.errstate(all="ignore"):
            return np.asarray(self._value(self._tree, numbers, words, 0), float)

    def _respelled(self, token: re.Match[str]) -> str:
        if token[0] == "#" or not (token[0].isprintable() or token[0].isspace()):
            raise self._error(f"cannot hold {token[0]!r:.20}")
        if token[0].startswith("`") and len(token[0]) > 1:
            self._quoted[name := f"_quoted_{len(self._quoted)}"] = token[0][1:-1]
            return f" {name} "
        return " " if token[0].isspace() else _RESPELLED.get(token[0].lower(), token[0])

    def _noted(self, name: str, shift: int) -> Floats:
        self.uses.append((name, shift))
        return np.ones(1)

    def _name(self, node: ast.expr) -> str | None:
        match node:
            case ast.Name(name):
                return self._quoted.get(name, name)
            case ast.Attribute(owner, part) if stem := self._name(owner):
                return f"{stem}.{part}"
        return None

    def _value(self, node: ast.expr, numbers: Numbers, words: Words | None, shift: int) -> Any:
        def value(inner: ast.expr) -> Any:
            return self._value(inner, numbers, words, shift)

        def compared(left: ast.expr, test: ast.cmpop, right: ast.expr) -> Any:
            match left, test, right:
                case _, ast.In() | ast.NotIn(), ast.Tuple(items) | ast.List(items) if items:
                    among = _joined(ast.Or, [compared(left, ast.Eq(), it) for it in items])
                    return among if isinstance(test, ast.In) else 1 - among
                case _, _, ast.Constant(str(text)) if words and (name := self._name(left)):
                    return self._operator(test)(*words(name, text))
                case ast.Constant(str(text)), _, _ if words and (name := self._name(right)):
                    return self._operator(test)(*words(name, text)[::-1])
            return self._operator(test)(value(left), value(right))

        match node:
            case ast.Constant(int(number) | float(number)):
                return np.float64(number)
            case ast.Name() | ast.Attribute() if name := self._name(node):
                return numbers(name, shift)
            case ast.UnaryOp(operator, operand):
                return self._operator(operator)(value(operand))
            case ast.BinOp(left, operator, right):
                return self._operator(operator)(value(left), value(right))
            case ast.BoolOp(operator, parts):
                return _joined(type(operator), list(map(value, parts)))
            case ast.Compare(first, tests, rest):
                lefts = [first, *rest[:-1]]
                return _joined(ast.And, list(map(compared, lefts, tests, rest, strict=True)))
            case ast.Call(ast.Name(name), [only], []) if name in _SHIFTS:
                if shift:
                    raise self._error("can look only one row back or ahead")
                return self._value(only, numbers, None, _SHIFTS[name])
            case ast.Call(ast.Name(name), [only], []) if name.lower() in _OF_ONE:
                return _OF_ONE[name.lower()](value(only))
            case ast.Call(ast.Name(name), [_, _, *_] as many, []) if name.lower() in _OF_MANY:
                return functools.reduce(_OF_MANY[name.lower()], map(value, many))
        shown = re.sub(r"_quoted_\d+", lambda it: f"`{self._quoted.get(it[0])}`", ast.unparse(node))
        raise self._error(f"cannot hold {shown:.80}")

    def _operator(self, node: ast.AST) -> Callable[..., Any]:
        if type(node) not in _OPERATORS:
            raise self._error("has an unknown operator")
        return _OPERATORS[type(node)]

    def _error(self, problem: str) -> SettingError:
        return SettingError(
            f"The formula for --{self._option}, {self.text!r:.200}, {problem}. It may have "
            "numbers, columns (as `TIC 101.PV` if the name is not one word), + - * / **, "
            f"comparisons, and, or, not, and {', '.join([*_OF_ONE, *_OF_MANY, *_SHIFTS])}."
        )


def _joined(operator: type, parts: list[Any]) -> Any:
    return functools.reduce(_OPERATORS[operator], parts)
