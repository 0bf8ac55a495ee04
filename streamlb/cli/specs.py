"""Objects as they are written on the command line: `Name`, `Name(a=1, b=2*d)` or `file.py:Name(...)`.

The text is parsed into a tree, and only numbers, words, lists, arithmetic and nested objects are read from it.
It is never run as code.
"""

import ast
import dataclasses
import functools
import inspect
import math
import operator
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from ..model import InputError
from ..model.parameters import bound_to
from .catalog import find

_SPEC = re.compile(r"\s*(?:(?P<file>.+?\.py):)??(?P<name>\w+)\s*(?P<arguments>\(.*\))?\s*", re.DOTALL)
_INNER_FILE = re.compile(r"""(?<==)\s*([^\s=,()'"]+\.py):(\w+)""")
_NUMBER = r"\d+(?:\.\d+)?(?:e-?\d+)?"
_RANGE = re.compile(rf"(-?{_NUMBER})\.\.(-?{_NUMBER})(?:([+*])({_NUMBER}))?")
_MOST_IN_RANGE = 10_000
_WORDS = {"true": True, "false": False, "none": None}
_FUNCTIONS: dict[str, Callable[..., Any]] = {"min": min, "max": max, "round": round}
_FUNCTIONS |= {name: getattr(math, name) for name in ("ceil", "floor", "log", "log2", "sqrt")}


def _power(base: float, exponent: float) -> float:
    rough = math.pow(base, exponent)  # overflows at once where an integer power would fill the memory
    return base**exponent if exponent >= 0 else rough


_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Pow: _power,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}


def _tree(text: str) -> ast.expr:
    try:
        return ast.parse(text.strip(), mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise InputError(f"cannot read {text!r} ({getattr(error, 'msg', error)}); check commas and brackets") from None


def _calculate(node: ast.expr, function: Callable[..., Any], parts: list[ast.expr], given: Mapping[str, Any]) -> Any:
    operands = [_value(part, given) for part in parts]
    for operand in operands:
        if not isinstance(operand, int | float):
            known = f"; the variables here are {', '.join(given)}" if given else ""
            raise InputError(f"cannot work out {ast.unparse(node)}, since {operand!r} is not a number{known}")
    try:
        return function(*operands)
    except (ArithmeticError, ValueError, TypeError) as error:
        raise InputError(f"cannot work out {ast.unparse(node)}: {error}") from None


def _value(node: ast.expr, given: Mapping[str, Any]) -> Any:
    match node:
        case ast.Constant(value=constant):
            return constant
        case ast.Name(id=word):
            return given.get(word, _WORDS.get(word.lower(), word))
        case ast.List(elts=items) | ast.Tuple(elts=items):
            return tuple(_value(item, given) for item in items)
        case ast.UnaryOp(op=op, operand=operand) if type(op) in _OPERATORS:
            return _calculate(node, _OPERATORS[type(op)], [operand], given)
        case ast.BinOp(left=left, op=op, right=right) if type(op) in _OPERATORS:
            return _calculate(node, _OPERATORS[type(op)], [left, right], given)
        case ast.Call(func=ast.Name(id=name), args=parts, keywords=[]) if name in _FUNCTIONS:
            return _calculate(node, _FUNCTIONS[name], parts, given)
    raise InputError(
        f"{ast.unparse(node)} is not allowed; a value is a number, a word, a list, or arithmetic with "
        f"+ - * / // ** and {', '.join(_FUNCTIONS)}"
    )


def parse_value(text: str, **variables: Any) -> Any:
    """A number, word, list or piece of arithmetic.

    >>> parse_value("4 * d**2", d=8), parse_value("sphere"), parse_value("1, 2.5, true")
    (256, 'sphere', (1, 2.5, True))
    """
    return _value(_tree(text), variables)


def parse_values(text: str) -> list[Any]:
    """The values of an axis: a list, in which `a..b` counts up by one, `a..b+c` by c, and `a..b*c` by factors of c.

    >>> parse_values("2..4, 8..64*2, 100"), parse_values("0..0.3+0.1"), parse_values("cube,sphere")
    ([2, 3, 4, 8, 16, 32, 64, 100], [0, 0.1, 0.2, 0.3], ['cube', 'sphere'])
    """
    if not _RANGE.search(text):
        values = parse_value(text)
        return list(values) if isinstance(values, tuple) else [values]
    parts = (part.strip() for part in text.split(","))
    return [v for part in parts for v in (_range(part) if _RANGE.fullmatch(part) else [parse_value(part)])]


def _range(text: str) -> list[float]:
    start, stop, sign, step = _RANGE.split(text)[1:5]
    first, last, by = map(parse_value, (start, stop, step or "1"))
    if not (math.isfinite(last + by) and first <= last and (first > 0 and by > 1 if sign == "*" else by > 0)):
        raise InputError(f"the range {text} does not rise; write it like 1..5, 10..50+10 or 8..64*2")
    steps = (math.log(last / first, by) if sign == "*" else (last - first) / by) + 1e-9
    if steps > _MOST_IN_RANGE:
        raise InputError(f"the range {text} has more than {_MOST_IN_RANGE:,} values; take larger steps")
    values = (first * by**at if sign == "*" else first + at * by for at in range(int(steps) + 1))
    tidy = (value if isinstance(value, int) else float(f"{value:.12g}") for value in values)
    return [int(value) if value == int(value) else value for value in tidy]


@functools.cache
def parameters_of(cls: type) -> Mapping[str, inspect.Parameter]:
    """The parameters of a class's constructor."""
    return inspect.signature(cls).parameters


def _mentions(node: ast.expr, variable: str) -> bool:
    return any(isinstance(part, ast.Name) and part.id == variable for part in ast.walk(node))


def _typed(cls: type, parameter: inspect.Parameter, value: Any) -> Any:
    """A user's class may check nothing, so a plain annotation is held to here."""
    kind = getattr(parameter.annotation, "__name__", parameter.annotation)
    if kind == "int" and isinstance(value, float) and value.is_integer():
        return int(value)
    if kind == "float" and type(value) is int and abs(value) < 2**53:
        return float(value)
    wanted = {"int": "a whole number", "float": "a number", "bool": "true or false"}.get(kind)
    if wanted and (isinstance(value, str) or (kind == "int" and isinstance(value, float))):
        raise InputError(f"{parameter.name}={value!r} is not allowed for {cls.__name__}; give {wanted}")
    return value


@dataclasses.dataclass(frozen=True)
class Spec:
    """A class and the arguments written for it, which may mention variables such as d.

    >>> Spec.parse("TensorPCA(k=4, snr=1/sqrt(d))", "problem").build(d=16, seed=3)
    TensorPCA(seed=3, d=16, k=4, snr=0.25, prior='cube')
    """

    cls: Any
    arguments: Mapping[str, "ast.expr | Spec"]

    @classmethod
    def parse(cls, text: str, *kinds: str) -> "Spec":
        """Read `text`, which must name one of `kinds`: "algorithm", "problem" or "protocol"."""
        match = _SPEC.fullmatch(text)
        if match is None:
            raise InputError(f"cannot read {text!r}; write Name, 'Name(a=1, b=2)' or 'file.py:Name(a=1)'")
        files: dict[str, tuple[str, str]] = {}

        def stand_in(inner: re.Match[str]) -> str:
            files[key := f"_{len(files)}_{inner[2]}"] = (inner[2], inner[1])
            return key

        call = _tree(match["name"] + _INNER_FILE.sub(stand_in, match["arguments"] or "()"))
        if not (isinstance(call, ast.Call) and isinstance(call.func, ast.Name)):
            raise InputError(f"cannot read {text!r}; write one name, and its parameters in one pair of brackets")
        return cls._of(find(match["name"], match["file"], kinds), call, files)

    @classmethod
    def _of(cls, target: type, call: ast.Call, files: Mapping[str, tuple[str, str]]) -> "Spec":
        known = parameters_of(target)
        takes = f"{target.__name__} takes {', '.join(known)}"
        if call.args:
            raise InputError(f"{ast.unparse(call.args[0])} has no name; write name=value, where {takes}")
        arguments: dict[str, ast.expr | Spec] = {}
        for keyword in call.keywords:
            if keyword.arg is None or keyword.arg not in known:
                raise InputError(f"there is no parameter {keyword.arg!r}; {takes}")
            if keyword.arg in arguments:
                raise InputError(f"{keyword.arg} is given twice for {target.__name__}; give it once")
            match node := keyword.value:
                case ast.Call(func=ast.Name(id=name)) if name not in _FUNCTIONS:
                    arguments[keyword.arg] = cls._of(find(*files.get(name, (name, None))), node, files)
                case ast.Name(id=name) if name in files:
                    arguments[keyword.arg] = cls(find(*files[name]), {})
                case _:
                    arguments[keyword.arg] = node
        return cls(target, arguments)

    @property
    def name(self) -> str:
        """The class's name."""
        return self.cls.__name__

    def mentions(self, variable: str) -> bool:
        """Whether a written argument depends on this variable."""
        return any(
            node.uses(variable) if isinstance(node, Spec) else _mentions(node, variable)
            for node in self.arguments.values()
        )

    def uses(self, variable: str) -> bool:
        """Whether `build` would be affected by a variable of this name."""
        filled = bound_to(parameters_of(self.cls), [variable])
        return any(name not in self.arguments for name in filled) or self.mentions(variable)

    def factory(self, variables: Iterable[str]) -> Callable[..., Any]:
        """`build`, as a function whose signature names those of an experiment's variables that it uses."""
        variables = list(variables)
        if "seed" in self.arguments:
            raise InputError(f"{self.name} cannot be given a seed here, since each trial has its own; use --seed")
        for name, variable in bound_to(parameters_of(self.cls), variables).items():
            if name in self.arguments and not self.mentions(variable) and variable != "N":
                raise InputError(
                    f"{name} is fixed in {self.name}(...), and {variable} is also varied; keep one of them"
                )
        used = [inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY) for name in variables if self.uses(name)]
        factory = functools.partial(self.build)
        factory.__signature__ = inspect.Signature(used)  # type: ignore[attr-defined]
        return factory

    def build(self, **variables: Any) -> Any:
        """The object. A variable also fills the parameter of its own name, unless that one was written."""
        known = parameters_of(self.cls)
        values = {name: variables[variable] for name, variable in bound_to(known, variables).items()}
        for name, node in self.arguments.items():
            values[name] = node.build(**variables) if isinstance(node, Spec) else _value(node, variables)
        missing = [name for name, found in known.items() if found.default is found.empty and name not in values]
        if missing:
            example = ", ".join(f"{name}=..." for name in [*self.arguments, *missing])
            raise InputError(f"{self.name} needs {' and '.join(missing)}; write '{self.name}({example})'")
        return self.cls(**{name: _typed(self.cls, known[name], value) for name, value in values.items()})
