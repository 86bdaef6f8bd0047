"""Splits an MPS file into sections, and their records into fields."""

import math
import re
from collections.abc import Iterator
from textwrap import dedent
from typing import NamedTuple

from pytest_optfidelity.errors import UnreadableAnswer, UnsupportedAnswer

_UNSUPPORTED_KEYWORDS = (
    *("PWLOBJ", "PWLNAM", "PWLCON", "PWL", "SCENARIOS", "CSECTION", "CONE", "SETS", "REFROW", "BRANCH"),
    *("DELAYEDROWS", "MODELCUTS"),
)
# In free format a record may start in the first column, so `RHS c 4` is a record and `RHS` alone is a heading.
_HEADING = re.compile(
    r"\n(?=[A-Za-z])(?i:(NAME|OBJSENSE|OBJSENS|OBJNAME|QCMATRIX|QSECTION|CSECTION)(?![^\s])([^\n]*)"
    r"|(ROWS|LAZYCONS|USERCUTS|COLUMNS|RHS|RANGES|BOUNDS|SOS|QUADOBJ|QMATRIX|INDICATORS|GENCONS|ENDATA"
    rf"|{'|'.join(_UNSUPPORTED_KEYWORDS)})[ \t]*(?=\n|\Z))"
)
_INDENTED_ROWS_HEADING = re.compile(r"\n[ \t]+ROWS[ \t]*\n", re.IGNORECASE)
_INLINE_COMMENT = re.compile(r"(?<=[ \t])\$(?:[ \t][^\n]*)?$", re.MULTILINE)
_FORTRAN_NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)[dD][-+]?\d+")
# The six fields start in columns 2, 5, 15, 25, 40 and 50. The pattern matches a record padded to 61 characters.
_FIXED_RECORD = re.compile(r" (.{2}) (.{8})  (.{8})  (.{12})   (.{8})  (.{12})\s*")


class MpsSection(NamedTuple):
    keyword: str
    # The text after the keyword, such as the row name of `QCMATRIX`.
    argument: str
    # The line of the heading.
    line: int
    # The text after the heading, starting at its line break.
    text: str

    def iterate_records(self, is_fixed_format: bool) -> Iterator[tuple[int, list[str]]]:
        """Yield the line number and the non-empty fields of each record, and skip comments and blank lines."""
        for line, text in enumerate(self.text.split("\n"), self.line):
            if (fields := text.split()) and fields[0][0] != "*":
                yield line, _split_fixed_record(text, line) if is_fixed_format and "'" not in text else fields


def split_sections(text: str) -> list[MpsSection]:
    """Split the MPS `text` into its sections, up to `ENDATA`."""
    text = "\n" + (dedent(text) if _INDENTED_ROWS_HEADING.search(text, 0, 10_000) else text)
    text = _INLINE_COMMENT.sub("", text) if "$" in text else text
    headings = list(_HEADING.finditer(text))
    ends = [*(heading.start() for heading in headings), len(text)]
    sections = [MpsSection("", "", 0, text[: ends[0]])]
    for heading, end in zip(headings, ends[1:], strict=True):
        keyword, line = (heading[1] or heading[3]).upper(), sections[-1].line + sections[-1].text.count("\n") + 1
        if keyword in _UNSUPPORTED_KEYWORDS:
            raise UnsupportedAnswer(f"the MPS section {keyword} is not supported", line)
        sections.append(MpsSection(keyword, (heading[2] or "").strip(), line, text[heading.end() : end]))
    keywords = [section.keyword for section in sections]
    if "ENDATA" not in keywords:
        raise UnreadableAnswer("the MPS file is truncated: expected `ENDATA`", text.rstrip().count("\n"))
    if (end := keywords.index("ENDATA")) < len(sections) - 1:
        raise UnsupportedAnswer("sections after `ENDATA` are not supported", sections[end + 1].line)
    for keyword in "ROWS", "COLUMNS":
        if keyword not in keywords:
            raise UnreadableAnswer(f"expected a {keyword} section before `ENDATA`", sections[end].line)
    return sections[:end]


def _split_fixed_record(text: str, line: int) -> list[str]:
    if not (record := _FIXED_RECORD.fullmatch(text.ljust(61))):
        raise UnreadableAnswer(
            "invalid fixed-format record: expected fields that start in columns 2, 5, 15, 25, 40 and 50", line
        )
    return [field for field in map(str.strip, record.groups()) if field]


def parse_number(text: str, line: int) -> float:
    """Parse the numeric field `text`, which may have a Fortran exponent such as `1D+3`."""
    try:
        value = float(text)
    except ValueError:
        value = float(re.sub("[dD]", "e", text)) if _FORTRAN_NUMBER.fullmatch(text) else math.nan
    if math.isnan(value):
        raise UnreadableAnswer(f"expected a number, got `{text}`", line)
    return value
