"""Finding the submissions in a folder, and the classes in a submission."""

import inspect
import json
import re
import sys
import traceback
import types
from pathlib import Path

from ...model import InputError
from ..catalog import load_file


class NoClassError(InputError):
    """A file runs, and defines no class of the kind that is marked."""


def collect(folder: Path, own: set[Path]) -> tuple[list[Path], list[Path]]:
    """The submissions at any depth, and what is passed over. Hidden files and the tools' own folders are neither."""
    files, others = [], []
    for path in sorted(folder.iterdir()):
        if path.name.startswith(".") or path.name in ("__pycache__", "__MACOSX"):
            continue
        if path.is_dir() and not path.is_symlink() and not (path / "pyvenv.cfg").exists():
            inner, rest = collect(path, own)
            files += inner
            others += rest if inner or rest else [path]
        elif path.suffix.lower() in (".py", ".ipynb") and path.is_file() and path.resolve() not in own:
            files.append(path)
        else:
            others.append(path)
    return files, others


def _run_notebook(file: Path) -> tuple[types.ModuleType, list[Exception]]:
    """Run the code cells, without IPython's magics. As in Jupyter, a cell that raises does not undo the others.

    The errors that are returned are those of cells with a class.
    """
    module = sys.modules["_notebook"] = types.ModuleType("_notebook")
    sys.path.append(str(file.parent))
    errors = []
    for number, cell in enumerate(json.loads(file.read_bytes())["cells"], 1):
        if cell["cell_type"] == "code":
            source = re.sub(r"(?m)^([ \t]*)(%%?|!)[A-Za-z].*", r"\1pass", "".join(cell["source"]))
            try:
                exec(compile(source, f"{file}, cell {number}", "exec"), vars(module))
            except Exception as error:
                errors += [error] * ("class " in source)
    return module, errors


def classes_in(file: Path, base: type, wanted: str | None) -> list[type]:
    """The classes to mark, the latest first: the `wanted` one, or else all. An imported one does not count."""
    module, errors = _run_notebook(file) if file.suffix.lower() == ".ipynb" else (load_file(str(file)), [])
    kinds = [value for value in vars(module).values() if isinstance(value, type) and issubclass(value, base)]
    own = [kind for kind in dict.fromkeys(kinds) if kind.__module__ == module.__name__]
    if found := [kind for kind in own if wanted in (None, kind.__name__) and not inspect.isabstract(kind)]:
        return found[::-1]
    if errors:
        raise errors[0]
    lacks = {kind.__name__: ", ".join(sorted(getattr(kind, "__abstractmethods__", ()))) for kind in own}
    has = "; ".join(f"{name}, which lacks {hooks}" if hooks else name for name, hooks in lacks.items())
    rule = f"the file must define {wanted or 'a class'}, a whole {base.__name__}"
    raise InputError(f"{rule}, and has {has}") if own else NoClassError(f"{rule}, and has none")


def place(file: Path, filename: str | None, line: int | None) -> str:
    """A line of code as ", line 3" or ", cell 2, line 3", or nothing if it is not in the submission."""
    inside = re.fullmatch(rf"{re.escape(str(file))}(, cell \d+)?", filename or "")
    return f"{inside[1] or ''}, line {line}" if inside else ""


def place_of_error(file: Path, error: BaseException) -> str:
    """The innermost line of the submission that an error passed through."""
    lines = [(frame.filename, frame.lineno) for frame in traceback.extract_tb(error.__traceback__)]
    lines += [(error.filename or "", error.lineno)] if isinstance(error, SyntaxError) else []
    return next(filter(None, (place(file, *line) for line in reversed(lines))), "")
