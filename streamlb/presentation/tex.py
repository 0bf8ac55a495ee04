"""Text as TeX that prints it as it is."""

import re
import unicodedata

from pylatexenc.latexencode import get_builtin_uni2latex_dict

from ..model.errors import InputError

_ASCII = (
    {char: rf"\{char}" for char in "#$%&_{}"}
    | {char: f"{{{char}}}" for char in "-'`[*"}  # which would join into a ligature, or be read as an option of \\
    | {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}", '"': r"\texttt{\char34}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
)
_COMMON = re.compile("[\xa0-ňŊ-žΆ-ώ‒-…⁰-ₜℓ→−√∞≈≤≥]")
"""Characters whose commands every LaTeX document has."""
_NEED_T1 = "«»ÐÞðþĄąĐđĘęĮįŊŋŲų˛‚„‹›"
_FAULTY = "ɛΐϒ⊏⊐♭♮♯⟿"
"""pylatexenc's commands for these are defined, and yet stop LaTeX."""
_DOLLAR = re.compile(r"(?<!\\)\$")


def one_line(text: object) -> str:
    """Text with no line breaks or control characters."""
    line = unicodedata.normalize("NFC", " ".join(str(text).split()))
    return "".join(char if char.isprintable() else "\N{REPLACEMENT CHARACTER}" for char in line)


def pieces(text: str) -> list[str]:
    """Words and formulas in turn, from text that has its formulas between dollar signs."""
    parts = _DOLLAR.split(text)
    if len(parts) % 2 == 0:
        raise InputError(f"{text!r} opens a formula that it does not close; add a $, or write \\$ for a dollar sign")
    return parts


def _symbol(char: str) -> str:
    """A character outside ASCII, in text or in a formula. A document that cannot print it prints its code point."""
    unknown = rf"\ifdefined\Uchar\symbol{{{ord(char)}}}\else[U+{ord(char):04X}]\fi"  # XeTeX and LuaTeX have \Uchar
    code = unknown if char in _FAULTY else get_builtin_uni2latex_dict().get(ord(char), unknown)
    if char in _NEED_T1:
        code = r"\fontencoding{T1}\selectfont" + code
    elif code != unknown and not _COMMON.match(char):
        for command in re.findall(r"\\(?!ensuremath)[a-zA-Z]+", code):
            code = rf"\ifdefined{command}{{{code}}}\else{unknown}\fi"
    return f"{{{code}}}" if code.startswith(r"\ensuremath") else rf"\mbox{{{code}}}"


def escaped(text: object, math: bool = False) -> str:
    """TeX for `text`, in ASCII. With `math`, what stands between dollar signs is kept as a formula."""
    parts = pieces(one_line(text)) if math else [one_line(text)]
    words = [part.replace(r"\$", "$") if math else part for part in parts[::2]]
    parts[::2] = [part.translate(str.maketrans(_ASCII)) for part in words]
    parts[1::2] = [rf"\({formula}\)" for formula in parts[1::2]]
    return "".join(char if char.isascii() else _symbol(char) for char in "".join(parts))
