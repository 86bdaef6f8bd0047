"""The common form of external data, and the alignment of its labels with an answer's set members."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

from pytest_optfidelity.ir.arrays import Member
from pytest_optfidelity.ir.symbolic_model import Index
from pytest_optfidelity.ir.word_similarity import normalize_name


@dataclass(frozen=True, eq=False)
class DataTable:
    """A scalar, vector or matrix. `origin` names it in assumptions."""

    name: str
    comment: str
    entries: Mapping[Index, float]
    origin: str
    # For each axis: True if its labels are list positions, and so identify no member.
    is_positional: tuple[bool, ...] = ()
    # The words that label each axis, for a table that can be written in either orientation.
    axis_titles: tuple[str, ...] = ()
    # True for a field whose name is too short to be a description, and which may instead be a set member.
    is_matched_by_name_only: bool = False

    @property
    def arity(self) -> int:
        return len(next(iter(self.entries)))

    @cached_property
    def axes(self) -> list[list[Member]]:
        return [list(dict.fromkeys(labels)) for labels in zip(*self.entries, strict=True)]

    def transpose(self) -> DataTable:
        entries = {index[::-1]: value for index, value in self.entries.items()}
        return replace(
            self, entries=entries, is_positional=self.is_positional[::-1], axis_titles=self.axis_titles[::-1]
        )


class IndexedSet(NamedTuple):
    """A list of members for each label, such as the neighbors of each node."""

    comment: str
    member_lists: Mapping[Any, Sequence[Any]]


@dataclass(frozen=True)
class DataSource:
    tables: Sequence[DataTable] = ()
    # Lists of labels or of label tuples, by name.
    sets: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    indexed_sets: Mapping[str, IndexedSet] = field(default_factory=dict)


def align_labels(
    labels: Sequence[Member], members: Sequence[Member], is_positional: bool
) -> dict[Member, Member] | None:
    """Map `labels` to `members` by name, or by order if no names match. Return None if neither is possible."""
    mapping = None if is_positional else align_labels_by_name(labels, members)
    if mapping or len(labels) != len(members):
        return mapping
    are_numbers = all(isinstance(label, int) for label in labels)
    return dict(zip(sorted(labels) if are_numbers else labels, members, strict=True))


def align_labels_by_name(labels: Sequence[Member], members: Sequence[Member]) -> dict[Member, Member] | None:
    for get_match_key in _get_full_name, _get_trailing_number, _get_last_word:
        members_by_key = {get_match_key(member): member for member in members}
        mapping = {label: members_by_key[key] for label in labels if (key := get_match_key(label)) in members_by_key}
        if get_match_key is _get_trailing_number and not all(map(str.isdigit, members_by_key)):
            continue
        is_unique = len(members_by_key) == len(members) and len(set(mapping.values())) == len(mapping)
        if is_unique and len(mapping) == min(len(labels), len(members)):
            return mapping
    return _align_by_prefix(labels, members)


def _get_full_name(label: Member) -> str:
    return normalize_name(str(label))


def _get_trailing_number(label: Member) -> str:
    match = re.search(r"\d+(?=\W*$)", str(label))
    return match[0] if match else str(label)


def _get_last_word(label: Member) -> str:
    return re.split(r"[\s_]+", str(label).strip())[-1].lower()


def _align_by_prefix(labels: Sequence[Member], members: Sequence[Member]) -> dict[Member, Member] | None:
    """Map each of `labels` to the only member that is its prefix or extension. Return None unless one-to-one."""
    mapping = {}
    for label in labels:
        name = _get_full_name(label)
        matches = [
            member
            for member in members
            if isinstance(member, str)
            and (name.startswith(_get_full_name(member)) or _get_full_name(member).startswith(name))
        ]
        if len(matches) != 1:
            return None
        mapping[label] = matches[0]
    return dict(mapping) if len(set(mapping.values())) == len(labels) else None
