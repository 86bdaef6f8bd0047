"""Reads the members of a dense or sparse set."""

import math
from collections.abc import Iterator, Sequence
from itertools import product

from pytest_optfidelity.ir.arrays import Member
from pytest_optfidelity.spec.data_entry import DataEntry
from pytest_optfidelity.spec.labels import LabelIndex
from pytest_optfidelity.spec.ranges import Density
from pytest_optfidelity.spec.tables.member_list import extract_dense_members
from pytest_optfidelity.spec.tables.table_reader import Positions, is_table_reference
from pytest_optfidelity.spec.yaml_loader import MAX_VALUE_COUNT


def read_dense_members(entry: DataEntry) -> tuple[Member, ...]:
    value = entry.draw_values(1)[0][0] if entry.is_random_value() else entry.value
    if type(value) in (int, float) and 1 <= value <= MAX_VALUE_COUNT and value % 1 == 0:
        return tuple(range(1, int(value) + 1))
    labels: Sequence[Member]
    if is_table_reference(value):
        texts = extract_dense_members(entry.open_table())
        is_numbered = all(text.isdecimal() and len(text) < 19 for text in texts)
        labels = list(map(int, texts)) if is_numbered else texts
    elif isinstance(value, list) and not any(isinstance(label, list | dict) for label in value):
        is_numbered = all(type(label) is int for label in value)
        labels = value if is_numbered else [entry[index].get_label() for index in range(len(value))]
    else:
        labels = []
    if not labels:
        raise entry.make_error(
            f"`{entry.name}` must be a count from 1 to {MAX_VALUE_COUNT:,}, a list of labels or a table file"
        )
    if len(set(labels)) < len(labels):
        raise entry.make_error(f"the set `{entry.name}` contains a duplicate member")
    return tuple(labels)


def read_sparse_members(entry: DataEntry, sets: Sequence[LabelIndex]) -> tuple[Positions, ...]:
    if is_table_reference(entry.value):
        # A table in long form has a member on several rows.
        return tuple(dict.fromkeys(entry.open_table(sets).extract_sparse_members()))
    members = tuple(
        _draw_members(entry, sets) if entry.is_random_value("density") else _read_listed_members(entry, sets)
    )
    if len(set(members)) < len(members):
        raise entry.make_error(f"the set `{entry.name}` contains a duplicate member")
    return members


def require_position(entry: DataEntry, labels: LabelIndex, label: str) -> int:
    if (position := labels.find_position(label)) is None:
        raise entry.make_error(f"in `{entry.name}`: {labels.format_unknown_label(label)}")
    return position


def _read_listed_members(entry: DataEntry, sets: Sequence[LabelIndex]) -> Iterator[Positions]:
    """Yield the members in `entry`, whose value has the form `[[a, b], [a, c]]` or `{a: [b, c]}`."""
    if isinstance(entry.value, dict) and len(sets) > 1:
        for label in entry.value:
            first = require_position(entry[label], sets[0], label)
            yield from ((first, *suffix) for suffix in _read_listed_members(entry[label], sets[1:]))
        return
    shape = f"[{', '.join(item.name for item in sets)}]"
    if not isinstance(entry.value, list):
        raise entry.make_error(f"`{entry.name}` must be a list of members such as {shape}")
    for item in (entry[index] for index in range(len(entry.value))):
        if len(sets) > 1 and not (isinstance(item.value, list) and len(item.value) == len(sets)):
            raise item.make_error(f"each member of `{entry.name}` must be a list of {len(sets)} labels: {shape}")
        parts = [item[index] for index in range(len(sets))] if len(sets) > 1 else [item]
        yield tuple(require_position(part, labels, part.get_label()) for part, labels in zip(parts, sets, strict=True))


def _draw_members(entry: DataEntry, sets: Sequence[LabelIndex]) -> Iterator[Positions]:
    assert entry.random is not None
    density = entry.document.validate_value(Density, entry.value, entry.key_path).density
    if math.prod(len(labels.members) for labels in sets) > MAX_VALUE_COUNT:
        raise entry.make_error(
            f"the random set `{entry.name}` exceeds the limit of {MAX_VALUE_COUNT:,} candidate members"
        )
    for positions in product(*(range(len(labels.members)) for labels in sets)):
        is_distinct = len({(labels.name, index) for labels, index in zip(sets, positions, strict=True)}) == len(sets)
        if is_distinct and entry.random.random() < density:
            yield positions
