"""Escaping and classification of text from users and LLMs."""

import re
from collections.abc import Iterable

# Control characters other than tab and newline, bidirectional and line-break marks, and surrogates.
_CONTROL_CHARACTERS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
# The first character of a CI log command: `##[error]`, `##vso[...]` or `##teamcity[...]`, or `::error::` on a new line.
_LOG_COMMAND_START = re.compile(r"#(?=#\w*\[)|^[^\S\n]*:(?=:)", re.MULTILINE)
_TOTAL_LABEL = re.compile(r"(?:grand |sub)?totals?\b.*|(?:sum|summe|gesamt|average|avg|mean|overall)\W*", re.IGNORECASE)


def escape_control_characters(text: str) -> str:
    """Replace each terminal control character in `text`, and the start of each CI log command, with an escape."""
    text = _CONTROL_CHARACTERS.sub(lambda match: match[0].encode("unicode_escape").decode(), text)
    return _LOG_COMMAND_START.sub(lambda match: f"{match[0][:-1]}\\u{ord(match[0][-1]):04x}", text)


def truncate_text(text: str, max_length: int) -> str:
    return str(text) if len(text) <= max_length else text[:max_length] + "…"


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def is_total_label(label: str) -> bool:
    """Return whether `label` marks a spreadsheet row that aggregates the other rows."""
    return bool(_TOTAL_LABEL.fullmatch(label.strip()))


def format_suggestion(name: str, candidates: Iterable[str], cutoff: float = 0.6) -> str:
    """Return a "did you mean" message suffix with the closest of `candidates` to `name`, or an empty string."""
    from difflib import get_close_matches

    return "".join(f"; did you mean `{match}`?" for match in get_close_matches(name, list(candidates), 1, cutoff))
