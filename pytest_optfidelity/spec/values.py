"""Reads the values of a parameter from nested lists, mappings by label, a table or a random range."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from pytest_optfidelity.ir.arrays import Floats
from pytest_optfidelity.ir.problem import Declaration, find_reversed_pairs
from pytest_optfidelity.spec.data_entry import DataEntry
from pytest_optfidelity.spec.labels import LabelIndex
from pytest_optfidelity.spec.members import require_position
from pytest_optfidelity.spec.tables.table_reader import Positions, is_table_reference
from pytest_optfidelity.spec.yaml_loader import MAX_VALUE_COUNT

DEFAULT_KEY = "default"
_TYPE_NAMES: dict[type, str] = {list: "a list", dict: "a mapping"}


@dataclass(frozen=True)
class Axis:
    """One index set of a parameter."""

    name: str
    dense_sets: Sequence[LabelIndex]
    # None for a plain set.
    sparse: Sequence[Positions] | None = None

    def __len__(self) -> int:
        return len(self.dense_sets[0].members if self.sparse is None else self.sparse)

    @cached_property
    def _members_by_prefix(self) -> Mapping[Positions, list[int]]:
        members_by_prefix: dict[Positions, list[int]] = {}
        for position, positions in enumerate(self.sparse or ()):
            for length in range(len(positions) + 1):
                members_by_prefix.setdefault(positions[:length], []).append(position)
        return members_by_prefix

    def find_by_prefix(self, positions: Positions) -> Sequence[int]:
        """Return the indices of the members whose leading labels are at `positions` in the dense sets."""
        return (positions or range(len(self))) if self.sparse is None else self._members_by_prefix.get(positions, [])

    def format_labels(self, positions: Positions) -> str:
        return ", ".join(
            str(labels.members[position]) for labels, position in zip(self.dense_sets, positions, strict=False)
        )

    def format_member(self, position: int) -> str:
        return self.format_labels((position,) if self.sparse is None else self.sparse[position])

    def format_unknown_member(self, positions: Positions) -> str:
        return f"`{self.format_labels(positions)}` is not a member of `{self.name}`"


def read_values(entry: DataEntry, parameter: Declaration, axes: Sequence[Axis]) -> Floats:
    if math.prod(map(len, axes)) > MAX_VALUE_COUNT:
        raise entry.make_error(f"`{entry.name}` exceeds the limit of {MAX_VALUE_COUNT:,} values")
    builder = _ArrayBuilder(axes, parameter.is_symmetric)
    if is_table_reference(entry.value):
        builder.read_table(entry)
    else:
        builder.read_entry(entry, ())
    values = builder.apply_defaults()
    if np.isnan(values).any():
        index = np.argwhere(np.isnan(values))[0]
        suffix = f" for `{', '.join(map(Axis.format_member, axes, index, strict=True))}`" if axes else ""
        raise entry.make_error(f"missing value of `{entry.name}`{suffix}; add a value or a `{DEFAULT_KEY}`")
    if parameter.is_symmetric and (values != builder.transpose_values(values)).any():
        raise entry.make_error(f"`{entry.name}` is listed as `symmetric`, but differs from its transpose")
    return values


class _ArrayBuilder:
    """Accumulates a parameter's array, in which NaN marks a missing value."""

    def __init__(self, axes: Sequence[Axis], is_symmetric: bool) -> None:
        self._axes, self._is_symmetric = axes, is_symmetric
        self._values: Floats = np.full([len(axis) for axis in axes], np.nan)
        # Ordered from the innermost mapping to the outermost.
        self._defaults: list[tuple[tuple[Any, ...], DataEntry | float]] = []

    def apply_defaults(self) -> Floats:
        """Return the array with missing values filled from the transpose, if symmetric, and then from defaults."""
        self._mirror_values()
        for part, default in self._defaults:
            current_values = self._values[part]
            fill_values = (
                self._read_numbers(default, current_values.shape) if isinstance(default, DataEntry) else default
            )
            self._values[part] = np.where(np.isnan(current_values), fill_values, current_values)
            self._mirror_values()
        return self._values

    def transpose_values(self, values: Floats) -> Floats:
        """Return the transpose of `values`. On a sparse set, a pair without its reverse maps to itself."""
        if values.ndim == 2:
            return values.T
        return values[
            [
                position if reverse_index is None else reverse_index
                for position, reverse_index in enumerate(find_reversed_pairs(self._axes[0].sparse or ()))
            ]
        ]

    def _mirror_values(self) -> None:
        if self._is_symmetric:
            self._values = np.where(np.isnan(self._values), self.transpose_values(self._values), self._values)

    def read_entry(self, entry: DataEntry, index: Positions) -> None:
        value = entry.value
        if len(index) == len(self._axes) or entry.is_random_value():
            self._values[index] = self._read_numbers(entry, self._values.shape[len(index) :])
            return
        axis = self._axes[len(index)]
        if isinstance(value, dict):
            self._read_mapping(entry, index, ())
        elif not isinstance(value, list) or len(value) != len(axis):
            actual = f"{len(value)}" if isinstance(value, list) else "no list"
            cause = f"must be a list of {len(axis)} values, one for each member of `{axis.name}`, got {actual}"
            raise entry.make_error(f"`{entry.name}` {cause}")
        elif len(index) + 1 == len(self._axes) and all(map(_is_number, value)):
            self._values[index] = value
        else:
            for position in range(len(value)):
                self.read_entry(entry[position], (*index, position))

    def _read_mapping(self, entry: DataEntry, index: Positions, prefix: Positions) -> None:
        """Read the label-keyed mapping in `entry`.

        `prefix` contains the sparse-set positions fixed by enclosing mappings.
        """
        axis = self._axes[len(index)]
        labels, seen = axis.dense_sets[len(prefix)], set()
        has_default = DEFAULT_KEY in entry.value and DEFAULT_KEY not in labels.members
        for label in entry.value:
            if has_default and label == DEFAULT_KEY:
                continue
            if label == "between" and labels.find_position(label) is None:
                raise entry.make_error(
                    f"invalid key `between` in `{entry.name}`; ranges are allowed only under `random`"
                )
            child = entry[label]
            positions = (*prefix, require_position(child, labels, label))
            if positions in seen:
                raise child.make_error(f"duplicate label `{label}` in `{entry.name}`")
            seen.add(positions)
            if not (members := axis.find_by_prefix(positions)):
                raise child.make_error(f"in `{entry.name}`: {axis.format_unknown_member(positions)}")
            if len(positions) == len(axis.dense_sets):
                self.read_entry(child, (*index, members[0]))
            elif isinstance(child.value, dict):
                self._read_mapping(child, index, positions)
            else:
                raise child.make_error(f"`{entry.name}` must be a mapping keyed by the next label of `{axis.name}`")
        if has_default:
            self._defaults.append(((*index, list(axis.find_by_prefix(prefix))), entry[DEFAULT_KEY]))

    def _read_numbers(self, entry: DataEntry, shape: tuple[int, ...]) -> Floats | float:
        if _is_number(entry.value):
            return float(entry.value)
        if not entry.is_random_value():
            actual = _TYPE_NAMES.get(type(entry.value), f"`{entry.value}`")
            advice = "; ranges are allowed only under `random`" * (
                type(entry.value) is dict and "between" in entry.value
            )
            raise entry.make_error(f"expected a number in `{entry.name}`, got {actual}{advice}")
        numbers, value_range = entry.draw_values(math.prod(shape))
        drawn = np.reshape(numbers, shape)
        if self._is_symmetric and shape == self._values.shape:
            order = np.arange(drawn.size, dtype=float).reshape(shape)
            drawn = np.where(order <= self.transpose_values(order), drawn, self.transpose_values(drawn))
        if value_range.diagonal is not None:
            if len(shape) != 2 or self._axes[-1].name != self._axes[-2].name:
                raise entry.make_error(f"`diagonal` requires `{entry.name}` to be a square matrix such as `d[N,N]`")
            np.fill_diagonal(drawn, value_range.diagonal)
        return drawn

    def read_table(self, entry: DataEntry) -> None:
        reader = entry.open_table([labels for axis in self._axes for labels in axis.dense_sets])
        for row, positions, value in reader.extract_values():
            parts = list(self._split_by_axis(positions))
            if errors := [axis.format_unknown_member(part) for axis, part in parts if not axis.find_by_prefix(part)]:
                # A full matrix has 0 where there is no arc.
                if value == 0:
                    continue
                raise reader.table.make_error(errors[0], row)
            index = tuple(axis.find_by_prefix(part)[0] for axis, part in parts)
            # A long-form table repeats values that depend on only some of its labels.
            if not math.isnan(previous_value := self._values[index]) and previous_value != value:
                member = ", ".join(axis.format_labels(part) for axis, part in parts)
                raise reader.table.make_error(
                    f"conflicting values of `{entry.name}` for `{member}`: {previous_value:g} and {value:g}", row
                )
            self._values[index] = value
        if reader.options.default is not None:
            self._defaults.append(((), reader.options.default))

    def _split_by_axis(self, positions: Positions) -> Iterator[tuple[Axis, Positions]]:
        for axis in self._axes:
            yield axis, positions[: len(axis.dense_sets)]
            positions = positions[len(axis.dense_sets) :]


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and math.isfinite(value)
