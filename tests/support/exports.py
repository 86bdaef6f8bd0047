"""Asserts that an exported table contains no unescaped formulas or markup."""

import csv
import io
import re

from markdown_it import MarkdownIt

_LATEX_COMMANDS = {
    "begin",
    "end",
    "toprule",
    "midrule",
    "bottomrule",
    "textbackslash",
    "textless",
    "textgreater",
    "textbar",
}


def assert_export_is_inert(suffix, text):
    assert not {"\x1b", "\u202e"} & set(text)
    if suffix == ".csv":
        assert not [cell for row in csv.reader(io.StringIO(text)) for cell in row if cell.startswith(("=", "+", "@"))]
    elif suffix == ".tex":
        assert set(re.findall(r"\\([a-z]+)", text)) <= _LATEX_COMMANDS
        assert not re.search(r"(?<!\\)[$#_%]", text)
    else:
        tokens = MarkdownIt("js-default", {"html": True}).parse(text)
        assert [token.type for token in tokens if token.level == 0] == ["table_open", "table_close"]
        assert {child.type for token in tokens for child in token.children or ()} <= {"text", "code_inline"}
