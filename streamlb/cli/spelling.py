"""Symbols that the command's output cannot encode."""

import codecs
import io
import sys
import unicodedata
from typing import Any

_SPELLINGS = {
    **{"≥": ">=", "≤": "<=", "≠": "!=", "≈": "~", "≳": ">~", "≲": "<~", "→": "->", "‖": "||", "⟨": "<", "⟩": ">"},
    **{"−": "-", "–": "-", "·": "*", "×": "x", "±": "+-", "√": "sqrt", "∞": "inf", "⊗": "(x)"},
    **{"λ": "lambda", "Λ": "Lambda"},  # Unicode's own name for it is `lamda`
}


def _spelling(character: str) -> str:
    name, plain = unicodedata.name(character, ""), unicodedata.normalize("NFKC", character)
    if character in _SPELLINGS:
        return _SPELLINGS[character]
    if name.startswith("GREEK") and name.split()[-2] == "LETTER":
        return name.split()[-1].lower() if character.islower() else name.split()[-1].title()
    if plain != character:
        return ("^" if "SUPERSCRIPT" in name else "") + "".join(map(_spelling, plain))
    return character.encode("ascii", "backslashreplace").decode()


def _spell_out(error: Any) -> tuple[str, int]:
    return "".join(map(_spelling, error.object[error.start : error.end])), error.end


def spell_out_symbols() -> None:
    """Have stdout and stderr write `lambda` for a λ that their encoding lacks, as most Windows code pages do."""
    codecs.register_error("streamlb", _spell_out)
    for stream, usual in (sys.stdout, ("strict", "surrogateescape")), (sys.stderr, ("backslashreplace",)):
        if isinstance(stream, io.TextIOWrapper) and stream.errors in usual and "utf" not in stream.encoding.lower():
            stream.reconfigure(errors="streamlb")
