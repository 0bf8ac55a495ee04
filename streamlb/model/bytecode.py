"""What a function's bytecode mentions. Source is never read, so code typed at a prompt works too."""

import dis
import functools
import hashlib
from dataclasses import dataclass
from types import CodeType


@dataclass(frozen=True)
class Mentions:
    """A summary of one code object and those nested in it."""

    digest: bytes
    """Identifies what the code does; its file, line numbers and comments are left out."""
    names: frozenset[str]
    """Every attribute name that it may use."""
    chains: tuple[tuple[str, ...], ...]
    """Each global or closure variable that it reads, with the attributes taken from it: (np, linalg, norm)."""
    imports: tuple[tuple[str, int], ...]
    """Modules imported inside it, with their relative levels."""
    rebinds: tuple[str, ...]
    """Global and closure variables that it assigns."""


def _constant(value: object) -> object:
    if isinstance(value, CodeType):
        return mentions(value).digest
    return sorted(map(repr, value)) if isinstance(value, frozenset) else value


@functools.lru_cache(maxsize=4096)
def mentions(code: CodeType) -> Mentions:
    """Read `code` once."""
    names = set(code.co_names) | {c for c in code.co_consts if isinstance(c, str) and c.isidentifier()}
    chains: list[list[str]] = []
    imports, rebinds = [], []
    ops = [op for op in dis.get_instructions(code) if op.opname != "EXTENDED_ARG"]
    in_chain = False
    for at, op in enumerate(ops):
        outer = op.opname.endswith("_GLOBAL") or (op.opname.endswith("_DEREF") and op.argval in code.co_freevars)
        if in_chain and op.opname in ("LOAD_ATTR", "LOAD_METHOD"):
            chains[-1].append(op.argval)
            continue
        in_chain = outer and op.opname.startswith("LOAD")
        if in_chain:
            chains.append([op.argval])
        elif outer:
            rebinds.append(op.argval)
        elif op.opname == "IMPORT_NAME":
            imports.append((op.argval, ops[at - 2].argval))
    if ["globals"] in (chain[:1] for chain in chains):
        chains += [[name] for name in sorted(names)]
    for inner in (mentions(c) for c in code.co_consts if isinstance(c, CodeType)):
        names |= inner.names
        chains += [list(chain) for chain in inner.chains if chain[0] not in code.co_cellvars]
        imports += inner.imports
        rebinds += [name for name in inner.rebinds if name not in code.co_cellvars]
    # A docstring is a constant that no instruction loads, so it drops out here.
    steps = [(op.opname, _constant(op.argval)) for op in ops]
    arguments = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    keywords = [c for c in code.co_consts if isinstance(c, tuple)]
    text = repr((steps, arguments, keywords, code.co_exceptiontable))
    return Mentions(
        hashlib.sha256(text.encode()).digest(),
        frozenset(names),
        tuple(dict.fromkeys(map(tuple, chains))),
        tuple(imports),
        tuple(rebinds),
    )
