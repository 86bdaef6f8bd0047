"""Normalizes the text of an answer, and maps offsets in the result back to the original."""

import re
from bisect import bisect_right
from itertools import accumulate

# Marks a character for deletion. Rewrites use it as padding, so that they preserve offsets.
PADDING = "\u200b"
_DELETED_CHARACTERS = re.compile("[\u200b-\u200f\u2060-\u2064\ufeff\ufe0e\ufe0f\u00ad]+|\r(?=\n)|\x1b\\[[0-9;]*m")
_UNUSUAL_SPACE = re.compile("[\r\u00a0\u2000-\u200a\u202f\u205f\u3000]")
_SPACE_REPLACEMENTS = {"\r": "\n", "\u2001": "\t", "\u2003": "\t", "\u3000": "\t"}
# Starts a new token line without changing the line number.
ROW_SEPARATOR = "\u2028"

_JSON_OBJECT_START = re.compile(r'^[ \t]*\{\s*"[^"\n]+"\s*:', re.MULTILINE)
_JSON_LEXEME = re.compile(r'"((?:[^"\\\n]|\\.)*)"(\s*:)?|(\[[-\d\s.,\[\]]*\d\s*\]+|[-\d.]+)|[^"]', re.DOTALL)
# The values of these keys continue the line of the enclosing object.
_JSON_ATTRIBUTE_CONNECTORS = {
    **dict.fromkeys(["description", "meaning", "type", "domain", "indices", "unit"], " — "),
    **dict.fromkeys(["value", "values"], " = "),
    **dict.fromkeys(["for", "forall"], " for "),
}
_JSON_NAME_KEYS = frozenset(["name", "symbol", "variable", "id"])
_JSON_HEADING_KEY = re.compile(r"variable|objective|constraint|subject|model|problem")


class SourceText:
    """An answer's normalized `text`: ASCII spaces, flattened JSON, and no zero-width, ANSI or CR characters."""

    def __init__(self, original: str) -> None:
        text = _flatten_json(original)
        deletions = [match.span() for match in _DELETED_CHARACTERS.finditer(text)]
        self._deleted_counts = list(accumulate((end - start for start, end in deletions), initial=0))
        self._deletion_offsets = [
            start - count for (start, _), count in zip(deletions, self._deleted_counts, strict=False)
        ]
        text = _DELETED_CHARACTERS.sub("", text) if deletions else text
        self.text = _UNUSUAL_SPACE.sub(lambda match: _SPACE_REPLACEMENTS.get(match[0], " "), text)
        self._original_lines = re.split(r"\r\n?|\n", original.removeprefix("\ufeff").replace(PADDING, ""))

    def get_original_offset(self, offset: int) -> int:
        return offset + self._deleted_counts[bisect_right(self._deletion_offsets, offset)]

    def quote_lines(self, first_line_number: int, last_line_number: int) -> str:
        """Return the original lines in the inclusive range, joined by spaces."""
        return " ".join(line.strip() for line in self._original_lines[first_line_number - 1 : last_line_number])


def _flatten_json(text: str) -> str:
    """Rewrite a JSON object, valid or not, as labeled rows. Offsets and line numbers are preserved."""
    start_match = _JSON_OBJECT_START.search(text) if '"' in text else None
    end = text.rfind("}") + 1
    if start_match is None or end <= start_match.start():
        return text
    parts, pending_key = [], False
    for match in _JSON_LEXEME.finditer(text, start_match.start(), end):
        string, colon, numbers = match.groups()
        if colon:
            replacement, pending_key = _convert_json_key(string), True
        elif string is not None:
            replacement, pending_key = ROW_SEPARATOR * (not pending_key) + _unescape_json(string), False
        elif numbers:
            replacement, pending_key = numbers.replace("\n", _LINE_CONTINUATION), False
        else:
            replacement = _LINE_CONTINUATION if match[0] == "\n" else ""
            pending_key = pending_key and match[0] not in "{}]"
        parts.append(replacement.ljust(len(match[0]), PADDING))
    flattened = "".join(parts)
    return text[: start_match.start()] + flattened + text[start_match.start() + len(flattened) :]


# Increments the line number without starting a new token line.
_LINE_CONTINUATION = "\v"


def _convert_json_key(key: str) -> str:
    if connector := _JSON_ATTRIBUTE_CONNECTORS.get(key.lower()):
        return connector
    if key.lower() in _JSON_NAME_KEYS:
        return ROW_SEPARATOR
    label = _unescape_json(key)
    return f"{ROW_SEPARATOR}{label.replace('_', ' ') if _JSON_HEADING_KEY.search(label) else label}: "


def _unescape_json(string: str) -> str:
    return re.sub(r'\\(\\|"|n(?![a-z]))', lambda escape: ROW_SEPARATOR if escape[1] == "n" else escape[1], string)
