"""Extracts tables and sets from the constants of an answer's code."""

import ast
import math
import re
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import takewhile
from typing import Any

from pytest_optfidelity.frontends.math.semantics.data_sources.constant_folding import fold_constants
from pytest_optfidelity.frontends.math.semantics.data_sources.data_table import DataSource, DataTable, IndexedSet
from pytest_optfidelity.ir.symbolic_model import Index

MAX_TABLE_ARITY = 4
MAX_TABLE_SIZE = 100_000
MAX_COMMENT_LINE_COUNT = 3
# Each number in a dictionary of up to this size is also a scalar, as `limits["protein"]` is.
MAX_RECORD_FIELD_COUNT = 20
_FIELD_LIST = re.compile(r"(?:[(\[]|^ *|: *)([A-Za-z][\w ]{2,}(?:, *[A-Za-z][\w ]{2,})+)(?:[)\]]|$)")
# Assignments such as `cost_1 = 5` and `cost_2 = 7` form a vector, and numbered lists form a matrix.
_NUMBERED_NAME = re.compile(r"(\D+?)_?(\d+)(\D*)")


def extract_code_data(source: str) -> DataSource:
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source)
    except SyntaxError, ValueError, RecursionError, MemoryError:
        return DataSource()
    lines = source.split("\n")
    tables: list[DataTable] = []
    sets: dict[str, Sequence[Any]] = {}
    numbered_values: defaultdict[str, dict[int, Any]] = defaultdict(dict)
    indexed_sets: dict[str, IndexedSet] = {}
    index_list_names = _find_index_lists(tree)
    for name, (value, line_number) in fold_constants(tree).items():
        comment = _get_comment(lines, line_number)
        if (
            isinstance(value, list | tuple | range)
            and value
            and all(map(_is_label, value))
            and len(set(value)) == len(value)
        ):
            sets[name] = list(value)
            if name in index_list_names:
                continue
        for field_name, field_value in _iter_fields(name, value, comment):
            if table := _make_table(
                f"{name}_{field_name}" if field_name else name, "" if field_name else comment, field_value
            ):
                tables.append(
                    replace(table, name=field_name, is_matched_by_name_only=len(field_name) <= 2)
                    if field_name
                    else table
                )
        if isinstance(value, dict) and len(value) <= MAX_RECORD_FIELD_COUNT:
            tables += filter(
                None,
                (
                    _make_table(f"{name}_{key}", "", item)
                    for key, item in value.items()
                    if isinstance(key, str) and isinstance(item, int | float)
                ),
            )
        if (
            isinstance(value, dict)
            and value
            and all(isinstance(item, list | tuple | range) and all(map(_is_label, item)) for item in value.values())
        ):
            indexed_sets[name] = IndexedSet(comment, value)
        if match := _NUMBERED_NAME.fullmatch(name):
            numbered_values[match[1] + match[3]][int(match[2])] = value
    for name, values in numbered_values.items():
        if table := _make_table(name, "", values):
            tables.append(replace(table, origin=f"the constants `{name}` in the answer's code"))
    return DataSource(tables, sets, indexed_sets)


def _find_index_lists(tree: ast.Module) -> set[str]:
    """Return the names of the lists whose items the code uses as subscripts. They are sets, and never parameters."""
    names = set()
    for node in ast.walk(tree):
        for loop in [node] if isinstance(node, ast.For) else getattr(node, "generators", ()):
            match loop.iter, loop.target:
                case (ast.Name(name), ast.Name(item)) | (
                    ast.Call(ast.Name("enumerate"), [ast.Name(name)]),
                    ast.Tuple([_, ast.Name(item)]),
                ) if name not in names and item in _iter_subscript_names(node):
                    names.add(name)
    return names


def _iter_subscript_names(tree: ast.AST) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Subscript):
            indices = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
            yield from (index.id for index in indices if isinstance(index, ast.Name))


def _is_label(value: Any) -> bool:
    return isinstance(value, int | str) or (
        isinstance(value, tuple) and all(isinstance(part, int | str) for part in value)
    )


def _get_comment(lines: Sequence[str], line_number: int) -> str:
    """Return the comment on line `line_number` and the comment lines directly above it."""
    preceding_lines = reversed(lines[max(line_number - 1 - MAX_COMMENT_LINE_COUNT, 0) : line_number - 1])
    comment_lines = [*takewhile(lambda line: line.lstrip().startswith("#"), preceding_lines)][::-1]
    return " ".join(line.partition("#")[2].strip() for line in [*comment_lines, lines[line_number - 1]])


def _iter_fields(name: str, value: Any, comment: str) -> Iterator[tuple[str, Any]]:
    """Yield `value` with an empty name, then each field if it is a dictionary or a collection of records."""
    yield "", _convert_edge_list(value)
    if isinstance(value, dict):
        yield from (
            (key, item)
            for key, item in value.items()
            if isinstance(key, str) and len(key) > 2 and isinstance(item, dict | list)
        )
    records = value if isinstance(value, dict) else dict(enumerate(value, 1)) if isinstance(value, list) else {}
    # The comment `city: (supply, demand)` names the items of each tuple.
    field_names = re.split(r", *", match[1]) if (match := _FIELD_LIST.search(comment)) else []
    if (
        isinstance(value, list)
        and value
        and all(
            isinstance(row, list | tuple) and len(row) == len(field_names) > 1 and isinstance(row[0], str)
            for row in value
        )
    ):
        records = {row[0]: row for row in value}
    if "bound" in name.lower():
        field_names = ["lower bound", "upper bound"]
    if all(isinstance(record, list | tuple) and len(record) == len(field_names) for record in records.values()):
        for position, field_name in enumerate(field_names):
            field_values = {key: record[position] for key, record in records.items()}
            yield field_name, field_values
            if "bound" in field_name:
                yield from ((f"{key}_{field_name.replace(' ', '_')}", limit) for key, limit in field_values.items())
    if records and all(isinstance(record, dict) for record in records.values()):
        for field_name in next(iter(records.values())):
            if isinstance(field_name, str):
                yield field_name, {key: record.get(field_name) for key, record in records.items()}


def _convert_edge_list(value: Any) -> Any:
    """Convert a list of `(tail, head, number)` tuples to a dictionary. Any other value is returned as it is."""
    if isinstance(value, list) and all(
        isinstance(row, tuple) and len(row) == 3 and _is_label(row[:2]) for row in value
    ):
        entries = {row[:2]: row[2] for row in value}
        tails, heads = ({row[position] for row in value} for position in (0, 1))
        if (
            len(entries) == len(value) > 0
            and set(map(type, tails)) == set(map(type, heads))
            and (tails & heads or len(tails) < len(value))
        ):
            return entries
    return value


def _make_table(name: str, comment: str, value: Any) -> DataTable | None:
    entries: dict[Index, float] = {}
    axis_kinds: set[tuple[bool, ...]] = set()
    stack: list[tuple[Index, tuple[bool, ...], Any]] = [((), (), value)]
    while stack:
        index, is_positional, item = stack.pop()
        if len(index) > MAX_TABLE_ARITY or len(entries) + len(stack) > MAX_TABLE_SIZE:
            return None
        if isinstance(item, dict) and all(map(_is_label, item)):
            labels = [key if isinstance(key, tuple) else (key,) for key in item]
            stack += [
                (index + label, is_positional + (False,) * len(label), child)
                for label, child in zip(labels, item.values(), strict=True)
            ][::-1]
        elif isinstance(item, list | tuple):
            stack += [((*index, position), (*is_positional, True), child) for position, child in enumerate(item)][::-1]
        elif isinstance(item, int | float):
            axis_kinds.add(is_positional)
            if abs(item) < 1e30:
                entries[index] = float(item)
            elif len(index) < 2:  # an infinite bound; in a matrix, it marks a missing arc
                entries[index] = math.inf if item > 0 else -math.inf
        elif item is not None:
            return None
    if len(axis_kinds) != 1 or not entries:
        return None
    return DataTable(name, comment, entries, f"`{name}` in the answer's code", axis_kinds.pop())
