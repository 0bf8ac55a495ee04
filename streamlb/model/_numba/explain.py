"""Saying what numba could not compile, and how to rewrite it, in the user's terms and not in numba's."""

import os
import re
from collections.abc import Collection
from types import CodeType
from typing import Any, NamedTuple

import numpy as np
from numba.core import ir
from numba.core.utils import OPERATORS_TO_BUILTINS

from .._leaks.bytecode import Place
from .._leaks.origins import module_of, within
from .idioms.known import Known
from .idioms.syntax import HELPERS
from .idioms.table import has_idiom
from .kinds import BINARY, READS, node_of, op_of
from .selftest import NotCompiled

_LOOP = "write it as a loop over entries, or from simpler NumPy functions"
_PLAINLY = "give it arrays and constant settings, with no `overwrite_a` or the like"
_FORMULA = "write out its formula with NumPy, or with `math`, which has `erf` and `lgamma`"


class Site(NamedTuple):
    """One operation in the user's code."""

    text: str
    """Such as "the call of `np.sort`"."""
    subject: Any = None
    """The function that is called or named there, if that is known."""


def sites_of(known: Known) -> list[tuple[Any, Site | None]]:
    """Give each statement a location object of its own, so that an error tells which one failed, and describe it."""

    def written(node: Any) -> str:
        """An expression such as `np.linalg.norm`, or as much of its end as has names."""
        if isinstance(node, ir.Var):
            return written(known.values(node)[0]) if node.is_temp else node.unversioned_name
        if op_of(node) == "getattr":
            return f"{written(node.value)}.{node.attr}"
        return node.name if isinstance(node, ir.Global | ir.FreeVar | ir.Arg) else ""

    def site_of(node: Any) -> Site | None:
        operation = op_of(node)
        if operation == "call":
            name = written(node.func)
            return Site("this unpacking or pattern" if name in HELPERS else f"the call of `{name}`", known(node.func))
        if operation in (*BINARY, "unary"):
            return Site(f"the operator `{OPERATORS_TO_BUILTINS.get(node.fn, node.fn)}`")
        if operation in READS or isinstance(node, ir.SetItem):
            name = written(node.value if operation else node.target)
            return Site(f"this way of indexing `{name}`" if name else "this way of indexing")
        if operation == "getattr" or isinstance(node, ir.Global | ir.FreeVar):
            return Site(f"`{written(node)}`", known(node))
        return None

    sites = []
    for statement in known.places:
        node = node_of(statement)
        statement.loc = statement.loc.with_lineno(statement.loc.line)
        if not isinstance(node, ir.Var):
            node.loc = statement.loc
        sites.append((statement.loc, site_of(node)))
    return sites


_BY_MODULE = {
    (
        "numpy.linalg",
        "scipy.linalg",
        "numpy.fft",
        "scipy.fft",
    ): _PLAINLY,
    ("scipy",): _FORMULA,
    ("zlib", "hashlib", "_hashlib"): "hash an integer key with `step.shared.child(key)`, or as `(a * key + b) % prime`",
    ("itertools", "functools"): "write it as a `for` loop",
    ("collections",): "use a list, whose `pop(0)` serves for a queue, or an array of counts",
}
_BY_MESSAGE = {
    r"yield in a closure|Yield": NotCompiled(
        "this generator is not used up at once by a function such as `sum` or `max`",
        "write a list comprehension, in square brackets",
    ),
    r"opcode.*MATCH_": NotCompiled("only values and tuples can be patterns", "write it with `if` and `elif`"),
    r"it handles errors": NotCompiled(
        "`try` and `with` cannot be compiled", "test for the trouble with `if`, before it can arise"
    ),
    r"(a mask with several axes)": NotCompiled("{} cannot be compiled", "write it with `np.where(mask, a, b)`"),
    r"opcode.*IMPORT_": NotCompiled("it imports a module", "move the import to the top of the file"),
    r"(the method \S+ cannot be compiled)": NotCompiled("{}", _FORMULA),
    r"(a generator that keeps its own state cannot be compiled)": NotCompiled("{}", "draw from `step.coins`"),
    r"Cannot capture|make_function": NotCompiled(
        "this inner function is passed on, and not just called", "write the loop that would call it"
    ),
    r"Cannot unify .* for '([A-Za-z_]\w*)": NotCompiled(
        "the variable `{}` holds values of different types or dimensions",
        "give each its own name, or start it as an array, such as `np.zeros(d)`",
    ),
    r"Cannot unify|Can't unify return": NotCompiled(
        "its result has different types or dimensions on different paths", "make them the same on every path"
    ),
}


def _remedy(subject: Any) -> str:
    if subject is np.einsum:
        return "give it constant subscripts, and use `np.diag` or `.T` where nothing is multiplied"
    if subject is abs:
        return "write `np.abs` for an array"
    if has_idiom(subject):
        return "give it arrays, write settings such as `axis` as constants, and leave out `out`"
    # SciPy's ufuncs say that they are NumPy's.
    is_special = isinstance(subject, np.ufunc) and not hasattr(np, subject.__name__)
    module = "scipy.special" if is_special else getattr(subject, "__module__", None) or module_of(subject)
    return next((remedy for modules, remedy in _BY_MODULE.items() if within(module, modules)), _LOOP)


def _operands(message: str) -> str:
    """The types that numba tried, in plainer words, or nothing if it lists none."""
    tried = re.search(r">>> [^(\n]*\((.+)\)", message)
    text = re.sub(r"(?:\w+ )?array\((\w+), (\d)d, \w\)", r"\2-d \1 array", tried[1] if tried else "")
    text = re.sub(r"Literal\[(\w+)\]\(.*?\)|<iv=.*?>", lambda found: found[1] or "", text)
    return f" for ({text})" if text and len(text) < 120 else ""


def _message(error: Exception) -> str:
    return re.sub(r"\x1b\[[0-9;]*m", "", str(error))


def explain_site(error: Exception, site: Site, place: Place) -> NotCompiled:
    """For an error that numba raised at this operation."""
    known = _known_message(_message(error), place)
    return known or NotCompiled(
        f"{place}: {site.text} has no compiled form{_operands(_message(error))}", _remedy(site.subject)
    )


def _known_message(message: str, place: Place) -> NotCompiled | None:
    for pattern, (reason, remedy) in _BY_MESSAGE.items():
        if found := re.search(pattern, message):
            return NotCompiled(f"{place}: {reason.format(*found.groups())}", remedy)
    return None


def explain(error: Exception, function: CodeType, files: Collection[str]) -> NotCompiled:
    """For any other error: the innermost line of the user's `files` that it names, and its gist."""
    text = _message(error)
    named = re.findall(r'File "([^"]+)", line (\d+)', text) + re.findall(r"Raised from (.+) \((\d+)[:)]", text)
    known = {os.path.abspath(file) for file in files}  # numba shortens paths, by making them relative
    places = (Place(file, int(line)) for file, line in named if os.path.abspath(file) in known)
    place = next(places, Place(function.co_filename, function.co_firstlineno))
    lines = [part.strip() for part in text.splitlines() if part.strip() and not part.startswith("Failed in")]
    gist = re.sub(r"\(<.*|:? found for signature.*|State\[.*\]|\. Raised from.*", "", lines[0] if lines else "")
    gist = gist.replace("No implementation of function Function", "numba has no form of a function for these types")
    gist = re.sub(r"'?\$[\w.$]+'?", "a value", gist).rstrip(". ")
    return _known_message(text, place) or NotCompiled(f"{place}: {gist[:160] or type(error).__name__}")
