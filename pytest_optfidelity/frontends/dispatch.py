"""Detects the format of an answer, and dispatches it to the corresponding front end."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby
from typing import Literal, NamedTuple

from pytest_optfidelity.errors import InternalReaderError, UnreadableAnswer, UnsupportedAnswer
from pytest_optfidelity.frontends.languages import detect_unsupported_language
from pytest_optfidelity.frontends.model_files.lp_parser import parse_lp
from pytest_optfidelity.frontends.parse_result import ParseResult
from pytest_optfidelity.frontends.python.extraction import Script, find_script
from pytest_optfidelity.frontends.reasoning import find_reasoning_ranges
from pytest_optfidelity.ir.problem import Declaration, Problem
from pytest_optfidelity.ir.span import Disposition, Span
from pytest_optfidelity.ir.sparse_model import Model

Part = Literal["math", "code"]
MAX_ANSWER_LENGTH = 200_000
MAX_FILE_LENGTH = 500_000_000

_FENCE = re.compile(r"^[ \t]*```[^\n]*\n(.*?)(?:^[ \t]*```|\Z)", re.MULTILINE | re.DOTALL)
_LP_START = re.compile(
    r"(?:\s*\\(?![\[(a-z])[^\n]*\n|\s*\\[A-Za-z][^\n{\\ =]*[ =][^\n{\\]*\n)*\s*m(?:ax|in)\w*\s", re.I
)
_LP_END = re.compile(r"\n\s*end(?:\s*\\[ *][^\n]*+)*\s*$", re.IGNORECASE)
_MPS_START = re.compile(
    r"(?:\s*\*[^\n]*\n)*\s*(?:NAME\b[^\n]*\n\s*)?(?:\*[^\n]*\n\s*)*(?:OBJ(?:SENSE?|NAME)\b|ROWS\s*\n)", re.I
)
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n|\Z)")
_LINE_CONTENT = re.compile(r"[^\r\n]+")
_CONSTRAINTS_KEYWORD = re.compile(r"[sS](?i:ubject\s+to|(?<!\w.)\.t\.)")


class _FencedFile(NamedTuple):
    # Padded with newlines, so that its line numbers are those of the answer.
    text: str
    line_numbers: range


def parse_answer(
    answer: str,
    problem: Problem,
    decisions: Sequence[Declaration] = (),
    part: Part | None = None,
    unsafe_code: bool = False,
    description: str = "",
) -> ParseResult:
    """Parse `answer` to sparse models.

    `part` selects its math or its code, and tables in `description` can supply data.
    """
    text = _normalize_newlines(answer)
    if is_model_file(text):
        return ParseResult([parse_model_file(text)])
    if len(text) > MAX_ANSWER_LENGTH:
        raise UnsupportedAnswer(
            f"the answer length {len(text):,} exceeds the limit of {MAX_ANSWER_LENGTH:,} characters"
        )
    excluded_spans = [
        Span(offsets.start, offsets.stop, Disposition.IGNORED, "reasoning") for offsets in find_reasoning_ranges(answer)
    ]
    text = _normalize_newlines(_blank_spans(answer, excluded_spans, ""))
    if excluded_spans and is_model_file(text):
        return ParseResult([parse_model_file(text)])
    script, files = find_script(text), list(_iter_fenced_files(text))
    if part == "math" or (script is None and not files):
        with detect_unsupported_language(text):
            if result := _parse_math(answer, excluded_spans, script, files, problem, decisions, description):
                return result
    if script is None:
        return ParseResult([parse_model_file(files[-1].text)])
    from pytest_optfidelity.frontends.python.reader import read_script

    return ParseResult(read_script(script, problem, unsafe=unsafe_code))


def is_model_file(text: str) -> bool:
    return bool(_MPS_START.match(text) or (_LP_START.match(text) and _LP_END.search(text[-1000:])))


def parse_model_file(text: str) -> Model:
    if len(text) > MAX_FILE_LENGTH:
        raise UnsupportedAnswer(f"the file length {len(text):,} exceeds the limit of {MAX_FILE_LENGTH:,} characters")
    if not _MPS_START.match(text):
        return parse_lp(text)
    from pytest_optfidelity.frontends.model_files.mps_parser import parse_mps

    return parse_mps(text)


def _parse_math(
    answer: str,
    reasoning_spans: Sequence[Span],
    script: Script | None,
    files: Sequence[_FencedFile],
    problem: Problem,
    decisions: Sequence[Declaration],
    description: str,
) -> ParseResult | None:
    """Parse the math in `answer`. Return None if it has no math model but has a `script` or model `files`."""
    from pytest_optfidelity.frontends.math import reader

    code_lines = {*(script.lines if script else ()), *(number for file in files for number in file.line_numbers)}
    line_ranges = [line.span() for line in _LINE.finditer(answer)] if code_lines else []
    code_spans = [
        Span(
            line_ranges[numbers[0] - 1][0],
            line_ranges[min(numbers[-1], len(line_ranges)) - 1][1],
            Disposition.IGNORED,
            "solver code",
        )
        for numbers in _group_consecutive(sorted(code_lines))
    ]
    excluded_spans = sorted([*reasoning_spans, *code_spans], key=lambda span: span.start)
    text = _blank_spans(answer, excluded_spans, reader.PADDING)
    code_line_number = min(script.lines) if script else None
    context = reader.create_context(problem, decisions, script.source if script else "", description)
    # Text after the code is an explanation, unless it states a model. Skipping it halves the parsing time.
    ends_at_code = script is not None and not _CONSTRAINTS_KEYWORD.search(text, code_spans[0].start)
    for end in [code_spans[0].start, len(text)] if ends_at_code else [len(text)]:
        try:
            result = reader.read_math(text[:end], context, code_line_number)
        except reader.MissingObjectiveError:
            if not code_lines:
                raise
        except UnreadableAnswer:
            raise
        except Exception as error:
            raise InternalReaderError(f"internal error in the math reader ({type(error).__name__}: {error})") from error
        else:
            return replace(result, build_spans=partial(_merge_spans, answer, excluded_spans, result.build_spans, end))
    return None


def _normalize_newlines(text: str) -> str:
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def _blank_spans(text: str, spans: Iterable[Span], padding: str) -> str:
    """Replace each character of the sorted `spans` with `padding`, except for line breaks."""
    parts, offset = [], 0
    for span in spans:
        start, end = max(span.start, offset), max(span.end, offset)
        parts += [text[offset:start], _LINE_CONTENT.sub(lambda line: padding * len(line[0]), text[start:end])]
        offset = end
    return "".join([*parts, text[offset:]])


def _group_consecutive(numbers: Iterable[int]) -> Iterator[list[int]]:
    for _, group in groupby(enumerate(numbers), lambda item: item[1] - item[0]):
        yield [number for _, number in group]


def _merge_spans(
    answer: str, excluded_spans: Sequence[Span], build_spans: Callable[[], Sequence[Span]], read_end: int
) -> list[Span]:
    """Return the sorted spans of `answer`. A gap becomes a markup span before `read_end`, and an unread span after."""
    spans, offset = [], 0
    for span in [
        *sorted([*excluded_spans, *build_spans()], key=lambda span: span.start),
        Span(len(answer), len(answer), Disposition.IGNORED, ""),
    ]:
        gap = Span(offset, span.start, Disposition.IGNORED, "markup" if offset < read_end else "after the solver code")
        for item in gap, replace(span, start=max(span.start, offset)):
            content = answer[item.start : item.end]
            if stripped := content.strip():
                start = item.start + len(content) - len(content.lstrip())
                spans.append(replace(item, start=start, end=start + len(stripped)))
        offset = max(offset, span.end)
    return spans


def _iter_fenced_files(text: str) -> Iterator[_FencedFile]:
    for fence in _FENCE.finditer(text) if "```" in text else ():
        if is_model_file(fence[1]):
            line_count = text.count("\n", 0, fence.start(1))
            yield _FencedFile(
                "\n" * line_count + fence[1], range(line_count + 1, line_count + fence[1].count("\n") + 2)
            )
