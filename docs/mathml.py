"""Typeset the manual's `$...$` and `$$...$$` as MathML, which browsers draw with no script and no network."""

import re

from latex2mathml.converter import convert
from markdown import Extension, Markdown
from markdown.inlinepatterns import InlineProcessor

_FORMULA = r"(?<![\\\w$])(?P<fence>\$\$?)(?P<latex>[^\s$](?:[^$]*[^\s$])?)(?P=fence)"
_REPAIRS = {
    r"<mi>(ln|exp|arcsin|arccos)</mi>": r'<mo lspace="0.15em" rspace="0.15em">\1</mo>',
    r"(&#x00028;</mo>)<mo>(&#x02212;)": r'\1<mo form="prefix">\2',
    r"<mo>(&#x0002F;)": r'<mo lspace="0" rspace="0">\1',
    r"<mi>(&#x02AAF;)</mi>": r"<mo>\1</mo>",
    r"<msup>(<mi>[^<]+</mi><mi>&#x02032;</mi>)</msup>": r"<mrow>\1</mrow>",
    r"<msubsup>(<mi>[^<]+</mi>)(<mi>[^<]+</mi>)(<mi>&#x02032;</mi>)</msubsup>": r"<msub><mrow>\1\3</mrow>\2</msub>",
}
"""What browsers would misplace: a function's name, a leading minus, a slash, ⪯, and a prime, which is raised twice."""
_AFTER_CODE_BEFORE_ESCAPES = 185


class _Formula(InlineProcessor):
    def handleMatch(self, m: re.Match[str], data: str) -> tuple[str, int, int]:
        mathml = convert(m["latex"], display="block" if m["fence"] == "$$" else "inline")
        for pattern, repaired in _REPAIRS.items():
            mathml = re.sub(pattern, repaired, mathml)
        return self.md.htmlStash.store(mathml), m.start(), m.end()


class MathML(Extension):
    def extendMarkdown(self, md: Markdown) -> None:
        md.inlinePatterns.register(_Formula(_FORMULA, md), "mathml", _AFTER_CODE_BEFORE_ESCAPES)
