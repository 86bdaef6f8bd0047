"""Represents both models over one column numbering: the reference columns, then the answer-only columns."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from pytest_optfidelity.equivalence.canonical_form import Inequalities, match_inequalities
from pytest_optfidelity.equivalence.elimination import ReducedModel, eliminate_columns
from pytest_optfidelity.ir.arrays import Floats, Ints, Mask
from pytest_optfidelity.ir.bound_propagation import Bounds, compute_explicit_bounds, compute_implied_bounds
from pytest_optfidelity.ir.sparse_model import (
    TOLERANCE,
    Domain,
    LazySequence,
    Model,
    build_csr_matrix,
    count_row_entries,
)
from pytest_optfidelity.solvers.program import Program


@dataclass(frozen=True, eq=False)
class AnalyzedModel:
    """A model with its derived forms cached."""

    model: Model

    @cached_property
    def inequalities(self) -> Inequalities:
        return Inequalities.from_model(self.model)

    @cached_property
    def program(self) -> Program:
        return Program.from_model(self.model)

    @cached_property
    def explicit_bounds(self) -> Bounds:
        return compute_explicit_bounds(self.model)

    @cached_property
    def implied_bounds(self) -> Bounds:
        return compute_implied_bounds(self.model)

    @cached_property
    def is_binary(self) -> Mask:
        return self.model.is_integer & (self.explicit_bounds.lower >= 0) & (self.explicit_bounds.upper <= 1)

    @cached_property
    def cost(self) -> Floats:
        """Return the objective coefficients in minimization form."""
        return self.model.sign * self.model.cost

    @cached_property
    def is_active(self) -> Mask:
        """Return a mask of the columns that occur in the objective, in a product, or in a row with other columns."""
        matrix = self.model.matrix
        is_shared = np.repeat(count_row_entries(matrix) > 1, count_row_entries(matrix))
        active: Mask = (np.bincount(matrix.indices, is_shared, self.model.column_count) > 0) | (self.model.cost != 0)
        active[[column for product in self.model.products for column in product]] = True
        return active | (self.explicit_bounds.lower > self.explicit_bounds.upper)


@dataclass(frozen=True, eq=False)
class ModelPair:
    reference: AnalyzedModel
    answer: AnalyzedModel
    is_decision: Mask
    is_shared: Mask

    @cached_property
    def is_binary(self) -> Mask:
        return self.reference.is_binary | self.answer.is_binary

    @cached_property
    def is_integer(self) -> Mask:
        return self.reference.model.is_integer | self.answer.model.is_integer

    @cached_property
    def row_matches(self) -> Ints:
        return match_inequalities(self.reference.inequalities, self.answer.inequalities, self.is_integer)

    @cached_property
    def unmatched_reference_rows(self) -> Ints:
        """Return the indices of the reference inequalities that have no equal inequality in the answer."""
        return np.flatnonzero(self.row_matches < 0)

    @cached_property
    def unmatched_answer_rows(self) -> Ints:
        """Return the indices of the answer inequalities that have no equal inequality in the reference."""
        is_unmatched = np.ones(len(self.answer.inequalities), bool)
        is_unmatched[self.row_matches[self.row_matches >= 0]] = False
        if not len(unmatched := np.flatnonzero(is_unmatched)):
            return unmatched
        return unmatched[
            match_inequalities(
                self.answer.inequalities.select_rows(unmatched), self.reference.inequalities, self.is_integer
            )
            < 0
        ]

    @cached_property
    def domain_mismatches(self) -> Ints:
        """Return the indices of the shared columns that are integer in exactly one model."""
        return np.flatnonzero(self.is_shared & (self.reference.model.is_integer != self.answer.model.is_integer))

    @cached_property
    def cost_factor(self) -> float | None:
        """Return the positive factor that scales the reference costs to the answer costs, or None."""
        reference_cost, answer_cost = self.reference.cost, self.answer.cost
        position = np.argmax(np.abs(reference_cost))
        factor = answer_cost[position] / reference_cost[position] if reference_cost[position] else 1.0
        factor = 1.0 if abs(factor - 1) <= TOLERANCE / 10 else factor
        is_close = np.abs(answer_cost - factor * reference_cost) <= TOLERANCE * np.abs(factor * reference_cost)
        return float(factor) if factor > 0 and is_close.all() else None

    @cached_property
    def is_unshared(self) -> Mask:
        return (
            ~self.is_shared
            if self.is_shared.all()
            else (self.reference.is_active | self.answer.is_active) & ~self.is_shared
        )

    @cached_property
    def has_auxiliaries(self) -> bool:
        return bool(((self.reference.is_active | self.answer.is_active) & ~self.is_decision).any())

    @cached_property
    def distance(self) -> int:
        """Return the total number of unmatched inequalities, domain mismatches and differing costs."""
        costs = 0 if self.cost_factor else int(np.sum(~np.isclose(self.reference.cost, self.answer.cost, TOLERANCE, 0)))
        return (
            len(self.unmatched_reference_rows)
            + len(self.unmatched_answer_rows)
            + len(self.domain_mismatches)
            + max(costs, self.cost_factor is None)
        )

    def replace_answer(self, model: Model) -> ModelPair:
        return replace(self, answer=AnalyzedModel(model))


@dataclass(frozen=True, eq=False)
class AlignedPair:
    """A model pair, with the column mapping and the eliminations that produced it."""

    pair: ModelPair
    # For each answer column, its column index in the pair.
    answer_columns: Ints
    reference: ReducedModel
    answer: ReducedModel
    # The decision columns to which no answer column is mapped.
    is_unmapped: Mask

    @property
    def is_exact_copy(self) -> bool:
        """Return whether the answer has the same columns, rows and costs as the reference, up to order and scale."""
        return bool(self.pair.is_shared.all()) and not self.pair.distance

    @classmethod
    def from_mapping(cls, reference: Model, answer: Model, mapping: Ints, decisions: Mask) -> Self:
        answer_columns = mapping.copy()
        answer_only = np.flatnonzero(mapping < 0)
        answer_columns[answer_only] = reference.column_count + np.arange(len(answer_only))
        column_count = reference.column_count + len(answer_only)
        shared = np.zeros(column_count, bool)
        shared[mapping[mapping >= 0]] = True
        names = LazySequence(
            column_count,
            lambda n: (
                reference.names[n]
                if n < reference.column_count
                else answer.names[answer_only[n - reference.column_count]]
            ),
        )
        columns = LazySequence(
            column_count,
            lambda n: (
                reference.columns[n]
                if n < reference.column_count
                else answer.columns[answer_only[n - reference.column_count]]
            ),
        )
        is_reference_column = np.arange(column_count) < reference.column_count
        sides = [
            eliminate_columns(
                replace(_permute_columns(model, position, column_count), names=names, columns=columns), ~shared & mask
            )
            for model, position, mask in (
                (reference, np.arange(reference.column_count), is_reference_column),
                (answer, answer_columns, ~is_reference_column),
            )
        ]
        decisions = np.append(decisions, np.zeros(len(answer_only), bool))
        is_omitted = decisions & sides[0].eliminated
        # Each auxiliary column may replace one decision column that the answer omits.
        is_substitute = sides[0].is_in_definition & ~decisions
        if is_omitted.any() and is_substitute.sum() <= is_omitted.sum():
            decisions = decisions | is_substitute
        if is_substitute.sum() <= is_omitted.sum():
            decisions = decisions & ~is_omitted
        first, second = (_drop_inactive_columns(side.model, shared) for side in sides)
        pair = ModelPair(first, second, decisions & shared, shared)
        if (unmapped := decisions & ~shared).any():
            unmapped &= pair.reference.is_active | sides[0].eliminated
        return cls(pair, answer_columns, sides[0], sides[1], unmapped)


def _permute_columns(model: Model, answer_columns: Ints, column_count: int) -> Model:
    if column_count == model.column_count and (answer_columns == np.arange(column_count)).all():
        return model
    matrix = build_csr_matrix(
        model.matrix.data.copy(), answer_columns[model.matrix.indices], model.matrix.indptr, column_count
    )
    cost, domains = np.zeros(column_count), np.zeros(column_count, np.int64)
    cost[answer_columns], domains[answer_columns] = model.cost, model.domains
    products = tuple(
        (int(answer_columns[c]), int(answer_columns[a]), int(answer_columns[b])) for c, a, b in model.products
    )
    return replace(model, matrix=matrix, cost=cost, domains=domains, products=products)


def _drop_inactive_columns(model: Model, shared: Mask) -> AnalyzedModel:
    """Remove the bounds and domains of the columns that are not `shared` and that `model` does not use."""
    side = AnalyzedModel(model)
    if shared.all() or not (is_inactive := ~shared & ~side.is_active).any():
        return side
    is_kept = abs(model.matrix) @ is_inactive == 0
    return AnalyzedModel(
        replace(model.select_rows(is_kept), domains=np.where(is_inactive, Domain.CONTINUOUS, model.domains))
    )
