"""The sets, parameters and instance data of a problem, without the reference model."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Any

from pytest_optfidelity.ir.arrays import Floats, Member

Index = tuple[Member, ...]


@dataclass(frozen=True, slots=True)
class Declaration:
    """The declaration `name[sets]: about` of a parameter, a variable or a sparse set."""

    name: str
    # The dense set of each index: N and N for `cost[A]`, where the sparse set is `A[N,N]`.
    sets: tuple[str, ...]
    description: str
    # The sets as they are written, if one of them is sparse.
    sparse_axes: tuple[str, ...] = ()
    # Whether the matrix is declared symmetric, as a distance matrix is.
    is_symmetric: bool = False

    @property
    def axes(self) -> tuple[str, ...]:
        return self.sparse_axes or self.sets


@dataclass(frozen=True, slots=True)
class DataFile:
    """A file that a script can open under the relative path `name`."""

    name: str
    path: Path
    description: str = ""
    # The sets and parameters that the visible instance reads from this table; empty for an entry under `files`.
    symbols: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class InstanceData:
    """The data of one instance.

    A set given as a count has the members 1..n; a parameter's array is indexed by its `axes`.
    """

    members: Mapping[str, tuple[Member, ...]] = field(default_factory=dict)
    values: Mapping[str, Floats] = field(default_factory=dict)
    # The members of each sparse set, as positions in its dense sets.
    sparse: Mapping[str, tuple[tuple[int, ...], ...]] = field(default_factory=dict)


def find_reversed_pairs(pairs: Sequence[tuple[int, ...]]) -> list[int | None]:
    """Return, for each (i, j) in `pairs`, the index of (j, i) or None."""
    positions = {pair: position for position, pair in enumerate(pairs)}
    return [positions.get(pair[::-1]) for pair in pairs]


@dataclass(frozen=True, eq=False)
class Problem:
    sets: Mapping[str, str] = field(default_factory=dict)
    parameters: Mapping[str, Declaration] = field(default_factory=dict)
    # The first instance is visible to the LLM. A word problem has a single, empty instance.
    instances: tuple[InstanceData, ...] = (InstanceData(),)
    # A subset of a product of dense sets, such as arcs, or of one dense set.
    sparse: Mapping[str, Declaration] = field(default_factory=dict)
    # The data files of the visible instance.
    files: tuple[DataFile, ...] = ()

    @property
    def visible_instance(self) -> InstanceData:
        return self.instances[0]

    def iterate_indices(
        self, axes: Sequence[str], data: InstanceData, members: Mapping[str, Sequence[Member]]
    ) -> Iterator[Index]:
        """Iterate over the indices of `axes` in array order. `members` maps each base set to its labels."""
        if self.sparse.keys().isdisjoint(axes):
            return product(*(members[name] for name in axes))

        def list_subindices(name: str) -> list[Index]:
            if name not in self.sparse:
                return [(member,) for member in members[name]]
            base_sets = [members[item] for item in self.sparse[name].sets]
            return [
                tuple(axis[position] for axis, position in zip(base_sets, positions, strict=True))
                for positions in data.sparse[name]
            ]

        return (sum(item, ()) for item in product(*map(list_subindices, axes)))

    def get_sparse_members(
        self, name: str, data: InstanceData, members: Mapping[str, Sequence[Member]]
    ) -> tuple[Any, ...]:
        """Return the members of sparse set `name`: tuples, or scalars for a subset of one set."""
        return tuple(index if len(index) > 1 else index[0] for index in self.iterate_indices([name], data, members))

    def find_member_parameters(self) -> list[str]:
        """Return the scalar parameters whose value is a set member on every instance, so that it can be an index."""
        return [
            name
            for name, declaration in self.parameters.items()
            if not declaration.sets
            and all(
                any(data.values[name].item() in members for members in data.members.values()) for data in self.instances
            )
        ]

    def serialize_instance(self, data: InstanceData) -> dict[str, Any]:
        """Convert `data` to the plain lists and numbers that are passed to prompts and scripts."""
        sets = {name: list(members) for name, members in data.members.items()}
        sparse = {name: list(self.get_sparse_members(name, data, data.members)) for name in self.sparse}
        return sets | sparse | {name: _convert_integers(values.tolist()) for name, values in data.values.items()}


def _convert_integers(value: Any) -> Any:
    if isinstance(value, list):
        return [_convert_integers(item) for item in value]
    return int(value) if float(value).is_integer() else value
