"""Splits an LP file into sections, and rewrites its special forms as linear terms."""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from pytest_optfidelity.errors import UnreadableAnswer
from pytest_optfidelity.frontends.model_files.lp_lexer import NAME, NUMBER, TIMES

KEYWORDS = {
    "maximize": r"max(?:imi[sz]e|imum)?",
    "minimize": r"min(?:imi[sz]e|imum)?",
    "rows": r"subject[ \t]+to|such[ \t]+that|s\.t\.|st\.?|lazy[ \t]+constraints|user[ \t]+cuts",
    "functions": r"general[ \t]+constraints?|gencons|g\.c\.",
    "bounds": r"bounds?",
    "binary": r"binary|binaries|bin",
    "integer": r"generals?|gen|integers?",
    "semicontinuous": r"semi-continuous|semis?",
    "sos": r"sos",
    "unsupported": r"pwlobj|pwl|scenario",
    "end": r"end",
}
_HEADING = re.compile(
    r"\n[ \t]*(?=[mMsSlLgGbBiIuUpPeE])(?i:"
    + "|".join(f"(?P<{name}>{pattern})" for name, pattern in KEYWORDS.items())
    + r")(?=\s|$)(?![ \t]*(?:[<>=:]|free\b))"
)
# PuLP writes these headings, and one variable name per line below them, all in the first column.
_PULP_HEADINGS = ("Subject To", "Bounds", "Generals", "Binaries", "SOS", "End")
_INDENTED_NEXT_LINE = re.compile(r"[ \t]*\n[ \t]+\S")
_OPERATOR = re.compile(r"[ \t]*[-+*^]")
# A comment ends at the end of its line. The `\* text *\` form that some writers use is not a block comment.
_COMMENT = re.compile(r"\\[^\n]*")
_FACTOR = re.compile(rf"(?<![\w.]){NUMBER}[ \t]*\[\Z")
_TERM_START = r"(?:([-+])\s*+|(?<!\S))"
_DIVISOR = rf"(?:\s*/\s*({NUMBER}))?"
# The patterns of a bracket and of a term in it, without and with Gurobi's space-delimited names.
_QUADRATIC_PATTERNS = {
    False: (
        re.compile(rf"(?:([-+])\s*)?(?<![^\s+:-])\[((?:[^\[\]]|\[[^\[\]\s]*\])*)\]{_DIVISOR}"),
        re.compile(rf"{_TERM_START}(?:({NUMBER})\s*+)?({NAME})\s*(?:\^\s*2(?![\d.])|\*\s*({NAME}))"),
    ),
    True: (
        re.compile(rf"(?:([-+])\s*)?(?<!\S)\[((?:\s+(?![\[\]]\s)\S+)*+)\s+\]{_DIVISOR}"),
        re.compile(rf"{_TERM_START}(?:({NUMBER})\s++)?(\S+?)\s*(?:\^\s*2(?!\S)|\s\*\s+(\S+))"),
    ),
}


class LpSection(NamedTuple):
    kind: str
    first_line: int
    text: str

    @property
    def last_line(self) -> int:
        return self.first_line + self.text.count("\n")

    def iterate_lines(self) -> Iterator[tuple[int, str]]:
        return ((line, text) for line, text in enumerate(self.text.split("\n"), self.first_line) if text.strip())


def split_sections(text: str) -> list[LpSection]:
    text = "\n" + _COMMENT.sub("", text)
    headings = _find_headings(text)
    if not headings or headings[0].lastgroup not in ("maximize", "minimize") or text[: headings[0].start()].strip():
        start = len(text) - len(text.lstrip())
        raise UnreadableAnswer(
            "missing objective section: expected `Minimize` or `Maximize`", text.count("\n", 0, start)
        )
    sections: list[LpSection] = []
    line = text.count("\n", 0, headings[0].end())
    for heading, end in zip(headings, [*(following.start() for following in headings[1:]), len(text)], strict=True):
        sections.append(LpSection(heading.lastgroup or "", line, text[heading.end() : end]))
        line = sections[-1].last_line + 1
    return sections


def _find_headings(text: str) -> list[re.Match[str]]:
    """Return the section headings in `text`, excluding variables named like a heading, such as `bin` or `gen`."""
    candidates = list(_HEADING.finditer(text))
    candidate_offsets = {match.start(match.lastgroup or 0) for match in candidates}

    @cache
    def is_variable(word: str) -> bool:
        """Return whether `word` occurs as an operand in the file."""
        literal = re.escape(word)
        occurrences = re.finditer(rf"{literal}(?<![^\s+:-]{literal})(?![^\s+<>=^-])(?![ \t]*[(:])", text)
        return any(match.start() not in candidate_offsets for match in occurrences)

    def is_heading(match: re.Match[str]) -> bool:
        word = match[0].strip()
        if match.lastgroup not in ("maximize", "minimize", "rows", "bounds") and _OPERATOR.match(text, match.end()):
            return False
        if (match is candidates[-1] and match.lastgroup == "end") or not is_variable(word):
            return True
        is_indented = _get_indentation(match) > _get_indentation(candidates[0])
        has_indented_body = any(_INDENTED_NEXT_LINE.match(text, item.end()) for item in (match, candidates[0]))
        return not is_indented and (word in _PULP_HEADINGS or has_indented_body)

    return [*candidates[:1], *filter(is_heading, candidates[1:])]


def _get_indentation(heading: re.Match[str]) -> int:
    return len(heading[0]) - len(heading[0].lstrip())


def expand_quadratic_terms(section: LpSection, is_space_delimited: bool) -> str:
    """Rewrite quadratic terms in `section`, such as `[ 2 x * y + x ^ 2 ] / 2`, as linear terms over product names."""
    text = section.text
    if "^" not in text and "*" not in text:
        return text
    bracket_pattern, term_pattern = _QUADRATIC_PATTERNS[is_space_delimited]

    def expand_bracket(bracket: re.Match[str]) -> str:
        has_factor = not bracket[1] and _FACTOR.search(text, max(bracket.start() - 100, 0), bracket.start(2))
        divisor = float(bracket[3] or 1)
        if has_factor or not divisor or term_pattern.sub("", bracket[2]).strip():
            line = section.first_line + text.count("\n", 0, bracket.start(2))
            raise UnreadableAnswer("expected quadratic terms in the form `+ [ 2 x * y + x ^ 2 ]`", line)
        factor = (-1 if bracket[1] == "-" else 1) / divisor
        formatted = (
            f" {factor * float(sign + (value or '1')):+} {TIMES.join(sorted((first, second or first)))}"
            for sign, value, first, second in term_pattern.findall(bracket[2])
        )
        return "\n" * bracket[0].count("\n") + "".join(formatted)

    return bracket_pattern.sub(expand_bracket, text)
