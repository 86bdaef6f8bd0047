"""Parses the `General Constraints` and `SOS` sections of an LP file."""

import re
from collections.abc import Iterator

from pytest_optfidelity.errors import UnreadableAnswer, UnsupportedAnswer
from pytest_optfidelity.frontends.model_files.general_constraints import (
    FUNCTION_NAMES,
    FunctionConstraint,
    GeneralConstraint,
    SosConstraint,
)
from pytest_optfidelity.frontends.model_files.lp_lexer import NUMBER
from pytest_optfidelity.frontends.model_files.lp_sections import LpSection
from pytest_optfidelity.frontends.model_files.matrix_form import get_row_family
from pytest_optfidelity.ir.sparse_model import Source

_LABEL = r"\s*(?:([^\s:]+)\s*:)?\s*"
_FUNCTION = re.compile(rf"{_LABEL}(\S+)\s*=\s*({'|'.join(FUNCTION_NAMES)})\s*\(([^:]*?)\)[ \t]*$", re.I | re.M)
_OTHER_FUNCTION = re.compile(rf"{_LABEL}(?:\(.*?\)\s*)?\S+\s*=\s*(?!{'|'.join(FUNCTION_NAMES)})([A-Z]\w+)\s*[(:]", re.I)
_SOS = re.compile(rf"{_LABEL}S([12])\s*::((?:\s*[^\s:]+\s*:\s*[-+]?{NUMBER}(?=\s|$))+)", re.I)
_SOS_MEMBER = re.compile(rf"([^\s:]+)\s*:\s*([-+]?{NUMBER})")
_ARGUMENT_SEPARATOR = re.compile(r",(?![^\[(]*[\])])")


def parse_general_constraints(section: LpSection) -> Iterator[GeneralConstraint]:
    """Yield the general or SOS constraints of `section`. Other section kinds yield nothing."""
    if section.kind == "functions":
        for match, source in _iterate_matches(section, _FUNCTION, "`z = MAX ( x , y )`, MIN, ABS, AND or OR"):
            texts = filter(None, map(str.strip, _ARGUMENT_SEPARATOR.split(match[4])))
            arguments = [float(text) if re.fullmatch(f"[-+]?{NUMBER}", text) else text for text in texts]
            if any(isinstance(argument, str) and len(argument.split()) > 1 for argument in arguments):
                raise UnreadableAnswer(
                    f"expected one variable or number for each argument of {match[3]}, got `{match[4].strip():.60}`",
                    source.line,
                )
            yield FunctionConstraint(match[3].upper(), match[2], arguments, source)
    elif section.kind == "sos":
        for match, source in _iterate_matches(section, _SOS, "`s: S1 :: x:1 y:2`"):
            members = [(float(weight), name) for name, weight in _SOS_MEMBER.findall(match[3])]
            yield SosConstraint(int(match[2]), members, source)


def _iterate_matches(
    section: LpSection, pattern: re.Pattern[str], expected: str
) -> Iterator[tuple[re.Match[str], Source]]:
    offset, line, end = 0, section.first_line, len(section.text.rstrip())
    while offset < end:
        match = pattern.match(section.text, offset)
        text = match[0] if match else section.text[offset:]
        start_line = line + text.count("\n", 0, len(text) - len(text.lstrip()))
        if match is None:
            if function := _OTHER_FUNCTION.match(text):
                raise UnsupportedAnswer(f"the general constraint {function[2]} is not supported", start_line)
            raise UnreadableAnswer(f"invalid general or SOS constraint: expected {expected}", start_line)
        yield match, Source(get_row_family(match[1] or f"line {start_line}"), start_line, " ".join(text.split()))
        offset, line = match.end(), line + text.count("\n")
