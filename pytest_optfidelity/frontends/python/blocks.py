"""Splits an answer into candidate Python blocks: fenced, tagged and unfenced code."""

import ast
import re
import sys
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pytest_optfidelity.frontends.python.libraries import find_imported_packages

MAX_SCRIPT_LENGTH = 200_000
PYTHON_TAGS = frozenset({"python", "python3", "py", "py3", "ipython", "gurobi", "gurobipy", "pulp", "pyomo"})
# General-purpose packages. Importing them does not make a program a solver script.
_GENERAL_PACKAGES = sys.stdlib_module_names | {"matplotlib", "networkx", "numpy", "pandas", "sympy", "tabulate"}

_FENCE = re.compile(r"[ \t]*+(?:(?:[-*]|\d+\.) +)?(`{3,}+|~{3,}+)[ \t]*+([\w+-]*+)[^`]*+$")
_FENCE_AFTER_PROSE = re.compile(r"[^`]*(`{3,})(python3?|py)[ \t]*$", re.I)
_OPENING_TAG = re.compile(r"<(python|code)>[ \t]*", re.I)
# A method call or a `+=` at the start of a line, which every model mutation has.
MODEL_MUTATION = re.compile(r"^[ \t]*[A-Za-z_]\w*(?:(?:\[[^\]\n]*\])*\.\w+(?:[.(\[]| *= )| *\+=)", re.M)
_CONTINUES_CODE = re.compile(
    r"""$|[\s#)\]}@'"]|[A-Za-z_][\w.]*(?:, *\w+)*(?:[(\[]| *[-+*/]?=)"""
    r"|(?:if|elif|else|for|while|with|try|except|finally|def|class|import|from|assert|raise|del)\b"
)


class CodeBlock(NamedTuple):
    # The 0-based index of the block's first line in the answer.
    start: int
    lines: Sequence[str]
    # In lower case; "python" for code with no opening fence.
    tag: str
    is_unterminated: bool = False

    @property
    def source(self) -> str:
        return textwrap.dedent("\n".join(self.lines))


def parse_python(source: str) -> ast.Module | None:
    if len(source) > MAX_SCRIPT_LENGTH:
        return None
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source)
    except SyntaxError, ValueError, RecursionError, MemoryError:
        return None


def imports_solver(source: str) -> bool:
    """Return whether `source` imports a package that is not general-purpose, and so may be an unsupported solver."""
    packages = find_imported_packages(source) - _GENERAL_PACKAGES
    return bool(packages if "optimize" in source else packages - {"scipy"})


def split_blocks(lines: Sequence[str]) -> Iterator[CodeBlock]:
    line_index = prose_start = 0
    while line_index < len(lines):
        line = lines[line_index]
        if fence := _FENCE.match(line) or _FENCE_AFTER_PROSE.match(line):
            block = _read_fenced_block(lines, line_index + 1, fence[1], fence[2].lower())
            line_index = prose_start = block.start + len(block.lines) + (not _has_inline_closing_fence(lines, block))
            yield block
        elif "<" in line and (tagged := _read_tagged_block(lines, line_index)):
            line_index = prose_start = tagged.start + len(tagged.lines)
            yield tagged
        elif "import" in line and imports_solver(line):
            end = next((index for index in range(line_index, len(lines)) if _FENCE.match(lines[index])), len(lines))
            yield _read_unfenced_block(lines, prose_start, line_index, end)
            # An untagged fence here closes the script, and does not open another block.
            line_index = prose_start = end + (end < len(lines) and not lines[end].strip("`~ \t"))
        else:
            line_index += 1


def _read_fenced_block(lines: Sequence[str], start: int, fence_marker: str, tag: str) -> CodeBlock:
    for end in range(start, len(lines)):
        if lines[end].lstrip().startswith(fence_marker):
            return CodeBlock(start, lines[start:end], tag)
        if lines[end].rstrip().endswith(fence_marker):
            return CodeBlock(start, [*lines[start:end], lines[end].rstrip().rstrip(fence_marker[0])], tag)
    return CodeBlock(start, lines[start:], tag, is_unterminated=True)


def _read_tagged_block(lines: Sequence[str], start: int) -> CodeBlock | None:
    """Return the code in the `<python>` or `<code>` element that opens on line `start`, unless it is fenced."""
    if not (tags := list(_OPENING_TAG.finditer(lines[start]))):
        return None
    code_lines, closing_tag = [], f"</{tags[-1][1]}>"
    for index in range(start, len(lines)):
        code, is_closed, _ = lines[index][tags[-1].end() if index == start else 0 :].partition(closing_tag)
        if "```" in code or _OPENING_TAG.search(code):
            return None
        code_lines.append(code)
        if is_closed:
            break
    block = CodeBlock(start, code_lines, "python", is_unterminated=not is_closed)
    # Prose may mention a tag, and `<code>` also marks up inline identifiers.
    is_code = (
        imports_solver(block.source) if is_closed else find_imported_packages(block.source.lstrip().partition("\n")[0])
    )
    return block if is_code or (is_closed and tags[-1][1].lower() == "python") else None


def _has_inline_closing_fence(lines: Sequence[str], block: CodeBlock) -> bool:
    """Return whether the closing fence is on the last line of code in `block`."""
    return bool(block.lines) and block.lines[-1] != lines[block.start + len(block.lines) - 1]


def _read_unfenced_block(lines: Sequence[str], min_index: int, import_index: int, end_index: int) -> CodeBlock:
    """Return the code block around line `import_index`.

    Prose is stripped only after the last possible model mutation.
    """
    start = next(
        index
        for index in range(min_index, end_index)
        if lines[index].strip() and not lines[index].lstrip().startswith("#")
    )
    full_block = _make_unfenced_block(lines, start, end_index)
    if parse_python(full_block.source):
        return full_block
    start = import_index
    for index in range(import_index - 1, min_index - 1, -1):
        if find_imported_packages(lines[index]):
            start = index
        elif lines[index].strip() and not lines[index].startswith("#"):
            break
    last_mutation_index = max(
        (index for index in range(start, end_index) if MODEL_MUTATION.match(lines[index])), default=start
    )
    end = next(
        (index for index in range(last_mutation_index + 1, end_index) if not _CONTINUES_CODE.match(lines[index])),
        end_index,
    )
    return _make_unfenced_block(lines, start, end)


def _make_unfenced_block(lines: Sequence[str], start: int, end: int) -> CodeBlock:
    # Code that follows prose and ends without a newline on the answer's last line may be truncated.
    is_unterminated = end == len(lines) and bool(lines[-1].strip()) and any(map(str.strip, lines[:start]))
    return CodeBlock(start, lines[start:end], "python", is_unterminated)
