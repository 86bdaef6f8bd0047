"""Mutations of a spec's reference that its instances should detect."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from enum import StrEnum, auto
from itertools import combinations, permutations

import numpy as np
from scipy.sparse import csr_array, eye_array, vstack

from pytest_optfidelity.errors import IndexOutOfRange
from pytest_optfidelity.ir.arrays import Floats, Mask
from pytest_optfidelity.ir.problem import Declaration, InstanceData, Problem, find_reversed_pairs
from pytest_optfidelity.ir.sparse_model import Domain, Model, Source
from pytest_optfidelity.ir.symbolic_model import SymbolicModel
from pytest_optfidelity.spec.loaded_spec import AcceptedModel


class FaultKind(StrEnum):
    """The kind of a mutation, or of another fault that `optfidelity check` reports."""

    FAMILY = auto()
    DOMAIN = auto()
    PARAMETERS = auto()
    INDICES = auto()
    # A wrong entry under the spec's `redundant` key.
    REDUNDANT = auto()
    # The spec does not load.
    INVALID = auto()


@dataclass(frozen=True)
class Removal:
    """The removal of a constraint family, or of a variable's integrality."""

    name: str
    is_domain: bool
    line: int | None = field(compare=False)

    @property
    def kind(self) -> FaultKind:
        return FaultKind.DOMAIN if self.is_domain else FaultKind.FAMILY

    @property
    def names(self) -> tuple[str, ...]:
        return (self.name,)

    def __str__(self) -> str:
        return f"making `{self.name}` continuous" if self.is_domain else f"removing `{self.name}`"

    def mutate_model(self, model: Model) -> Model:
        if self.is_domain:
            return _relax_integrality(model, np.array([column.family == self.name for column in model.columns]))
        sources = np.unique(model.source_indices).tolist()
        removed = [
            index
            for index in sources
            if _is_explicit_constraint(model, model.sources[index]) and model.sources[index].family == self.name
        ]
        return model.select_rows(~np.isin(model.source_indices, removed))


def list_removals(accepted: AcceptedModel) -> list[Removal]:
    families: dict[str, int | None] = {}
    domains: dict[str, int | None] = {}
    # A constraint family may generate no rows on any instance.
    for statement in accepted.symbolic_model.statements if accepted.symbolic_model else ():
        if statement.source.family not in families and statement.body.op != "domain":
            families[statement.source.family] = statement.source.line
    for model in (reference.model for reference in accepted.references):
        for source in (model.sources[index] for index in np.unique(model.source_indices).tolist()):
            if _is_explicit_constraint(model, source):
                families.setdefault(source.family, source.line)
        for column in (model.columns[index] for index in np.flatnonzero(model.is_integer).tolist()):
            if not (column.is_generated or column.has_flexible_domain):
                domains.setdefault(column.family, column.declaration.line if column.declaration else None)
    return [
        *(Removal(name, False, line) for name, line in families.items()),
        *(Removal(name, True, line) for name, line in domains.items()),
    ]


def iterate_partial_removals(symbolic_model: SymbolicModel) -> Iterator[tuple[Source, str, SymbolicModel]]:
    """Yield one mutant of `symbolic_model` per statement or comparison removed from a multi-statement family."""
    constraints = [other for other in symbolic_model.statements if other.body.op != "domain"]
    for statement in constraints:
        if sum(other.source.family == statement.source.family for other in constraints) > 1:
            sides = [other is statement for other in constraints if other.source == statement.source]
            side = f"comparison {sides.index(True) + 1} of " * (len(sides) > 1)
            other_statements = tuple(other for other in symbolic_model.statements if other is not statement)
            yield statement.source, side, replace(symbolic_model, statements=other_statements)


def _is_explicit_constraint(model: Model, source: Source) -> bool:
    """Return False if `source` is a default bound or a row that linearizes the objective of `model`."""
    return not source.is_implicit and source != model.objective


def _relax_integrality(model: Model, columns: Mask) -> Model:
    """Return `model` with `columns` continuous. A binary column keeps the bounds 0 and 1."""
    binaries = np.flatnonzero(columns & (model.domains == Domain.BINARY))
    bounds = eye_array(model.column_count, format="csr")[binaries]
    count, family = len(binaries), model.columns[int(np.argmax(columns))].family
    return replace(
        model,
        domains=np.where(columns, Domain.CONTINUOUS, model.domains),
        matrix=csr_array(vstack([model.matrix, bounds, bounds], format="csr")),
        lower=np.concatenate([model.lower, np.zeros(count), np.full(count, -np.inf)]),
        upper=np.concatenate([model.upper, np.full(count, np.inf), np.ones(count)]),
        sources=[*model.sources, Source(family)],
        source_indices=np.append(model.source_indices, np.full(2 * count, len(model.sources))),
    )


@dataclass(frozen=True)
class Swap:
    """An exchange of two parameters or, if `first` equals `second`, of two indices of one parameter."""

    first: Declaration
    second: Declaration
    # For each axis of `first`, the axis of `second` that replaces it.
    axes: tuple[int, ...]
    # The only axis is a set of pairs, and each pair is reversed.
    is_reversal: bool = False

    @property
    def kind(self) -> FaultKind:
        return FaultKind.INDICES if self.first == self.second else FaultKind.PARAMETERS

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys([self.first.name, self.second.name]))

    def __str__(self) -> str:
        if self.first != self.second:
            return f"swapping `{self.first.name}` and `{self.second.name}`"
        swapped_indices = [str(index + 1) for index, axis in enumerate(self.axes) if index != axis]
        subject = "the indices" if len(self.axes) <= 2 else f"indices {' and '.join(swapped_indices)}"
        return f"swapping {subject} of `{self.first.name}[{','.join(self.first.axes)}]`"

    def mutate_data(self, data: InstanceData) -> InstanceData:
        """Return `data` with the swap applied. Raise `IndexOutOfRange` if the shapes do not match."""
        first, second = data.values[self.first.name], data.values[self.second.name]
        if self.is_reversal:
            if None in (order := find_reversed_pairs(data.sparse[self.first.axes[0]])):
                raise IndexOutOfRange(f"the set `{self.first.axes[0]}` is not symmetric: a reverse pair is missing")
            return replace(data, values={**data.values, self.first.name: first[np.array(order, int)]})
        swapped: dict[str, Floats] = {
            self.first.name: second.transpose(self.axes),
            self.second.name: first.transpose(np.argsort(self.axes)),
        }
        if swapped[self.first.name].shape != first.shape:
            raise IndexOutOfRange(
                f"shape mismatch: `{self.first.name}` has shape {first.shape}, and `{self.second.name}` has "
                f"{second.shape}"
            )
        return replace(data, values={**data.values, **swapped})


def iterate_swaps(problem: Problem) -> Iterator[Swap]:
    """Yield the swaps that are compatible with the array shapes of the visible instance of `problem`."""

    def has_matching_shapes(swap: Swap) -> bool:
        shapes = [problem.visible_instance.values[parameter.name].shape for parameter in (swap.first, swap.second)]
        return shapes[0] == tuple(shapes[1][axis] for axis in swap.axes)

    for first, second in combinations(problem.parameters.values(), 2):
        if len(first.axes) == len(second.axes):
            orders = permutations(range(len(first.axes)))
            matching = (axes for axes in orders if first.axes == tuple(second.axes[axis] for axis in axes))
            yield from filter(has_matching_shapes, [Swap(first, second, next(matching, tuple(range(len(first.axes)))))])
    for parameter in problem.parameters.values():
        is_on_pairs = len(parameter.axes) == 1 and parameter.sets == parameter.sets[:1] * 2
        if (
            is_on_pairs
            and not parameter.is_symmetric
            and None not in find_reversed_pairs(problem.visible_instance.sparse[parameter.axes[0]])
        ):
            yield Swap(parameter, parameter, (0,), is_reversal=True)
        for first_axis, second_axis in () if parameter.is_symmetric else combinations(range(len(parameter.axes)), 2):
            axes = list(range(len(parameter.axes)))
            axes[first_axis], axes[second_axis] = second_axis, first_axis
            yield from filter(has_matching_shapes, [Swap(parameter, parameter, tuple(axes))])
