"""Extracts the vectors and matrices in the Markdown, LaTeX and tab-separated tables of a text."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby, product

from pytest_optfidelity.frontends.math.semantics.data_sources.data_table import DataSource, DataTable
from pytest_optfidelity.ir.arrays import Member
from pytest_optfidelity.ir.symbolic_model import Index

_NUMERIC_CELL = re.compile(r"[$€£¥]? ?(-?\d[\d,]*(?:\.\d+)?) ?(%)?(?: ?[A-Za-z/²³]+){0,2}")
_EMPTY_CELL = re.compile(r"[-–—/×xX∞]*|(?i:n/?a)")
_DELIMITER_CELL = re.compile(r":?-+:?")
_CELL_MARKUP = re.compile(r"\*\*|\\[()$]|\\(?:hline|text(?:bf)?|mathrm)|[{}`]|\$(?!\d)|\\\\\s*$")


def extract_text_tables(text: str, origin: str) -> DataSource:
    """Return the tables in `text`. `origin` is the name of `text` in assumptions."""
    tables: list[DataTable] = []
    caption = ""
    lines = [line for line in text.splitlines() if _CELL_MARKUP.sub("", line).strip()]
    for cell_count, group in groupby(lines, lambda line: len(_split_row(line))):
        group_lines = list(group)
        rows = [cells for cells in map(_split_row, group_lines) if not all(map(_DELIMITER_CELL.fullmatch, cells))]
        if cell_count > 1 and len(rows) > 1:
            tables += _iter_vectors(rows, caption, origin)
            tables += _iter_vectors(list(zip(*rows, strict=True)), caption, origin)
            tables += _iter_matrices(rows, caption, origin)
        else:
            caption = re.split(
                r"(?<=[.!?]) ",
                next((line for line in reversed(group_lines) if not line.lstrip().startswith("\\")), caption),
            )[-1]
    return DataSource(tables)


def _split_row(line: str) -> list[str]:
    separator = "|" if "|" in line else "&" if "&" in line else "\t"
    row = line.strip(" ").removeprefix("|").removesuffix("|")
    return [_CELL_MARKUP.sub("", cell).replace("\\%", "%").strip() for cell in row.split(separator)]


def _parse_number(cell: str) -> float | None:
    match = _NUMERIC_CELL.fullmatch(cell)
    return float(match[1].replace(",", "")) / (100 if match[2] else 1) if match else None


def _parse_label(cell: str) -> Member:
    """Return the integer that ends `cell` after any words, as in `Plant 2`, or else `cell` itself."""
    match = re.fullmatch(r"(?:[A-Za-z]+ )*(\d+)", cell)
    return int(match[1]) if match else cell


def _iter_vectors(rows: Sequence[Sequence[str]], caption: str, origin: str) -> Iterator[DataTable]:
    """Yield each column as a vector over the labels in the first column."""
    for column_index, header in enumerate(rows[0][1:], 1):
        entries: dict[Index, float] = {
            (_parse_label(row[0]),): value
            for row in rows[1:]
            if (value := _parse_number(row[column_index])) is not None
        }
        if len(entries) > 1 and _parse_number(header) is None:
            yield DataTable(
                header, caption if len(rows[0]) == 2 else "", entries, f"`{header}` in a table of {origin}", (False,)
            )


def _iter_matrices(rows: Sequence[Sequence[str]], caption: str, origin: str) -> Iterator[DataTable]:
    """Yield the matrix in `rows`, with and without the last row and last column, which can be totals or bounds."""
    for row_end, column_end in product((len(rows), len(rows) - 1), (len(rows[0]), len(rows[0]) - 1)):
        cells = {
            (_parse_label(row[0]), _parse_label(header)): cell
            for row in rows[1:row_end]
            for header, cell in zip(rows[0][1:column_end], row[1:column_end], strict=True)
            if not _EMPTY_CELL.fullmatch(cell)
        }
        entries: dict[Index, float] = {
            index: value for index, cell in cells.items() if (value := _parse_number(cell)) is not None
        }
        if row_end > 2 and column_end > 2 and cells and len(entries) == len(cells):
            row_title = " ".join([re.split(r"[\\/]", rows[0][0])[0], *(row[0] for row in rows[1:row_end])])
            column_title = " ".join([*re.split(r"[\\/]", rows[0][0])[1:], *rows[0][1:column_end]])
            yield DataTable(
                "",
                f"{caption} {rows[0][0]}",
                entries,
                f"a table of {origin}",
                (False, False),
                (row_title, column_title),
            )
