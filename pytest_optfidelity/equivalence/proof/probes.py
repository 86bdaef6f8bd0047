"""Generates probe points at which two models with different auxiliary variables are likely to disagree."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from scipy import sparse
from scipy.sparse import csr_array, vstack

from pytest_optfidelity.equivalence.canonical_form import FROM_DOMAIN
from pytest_optfidelity.equivalence.model_pair import AnalyzedModel, ModelPair
from pytest_optfidelity.equivalence.oracle import Oracle
from pytest_optfidelity.ir.arrays import Floats, Ints, Mask
from pytest_optfidelity.solvers.program import Program

MAX_ROWS_PER_STATEMENT = 12
RANDOM_DIRECTION_COUNT = 8
# The distance of a probe from a boundary, relative to the row's activity there.
BOUNDARY_STEP = 1e-3
# Auxiliary variables and decisions are searched up to this many times the model's largest number.
AUXILIARY_RANGE_FACTOR = 20
DECISION_RANGE_FACTOR = 2
SEED = 0


def generate_probes(pair: ModelPair, oracle: Oracle) -> Iterator[Floats]:
    random = np.random.default_rng(SEED)
    sides = (
        (pair.reference, pair.answer, pair.unmatched_reference_rows),
        (pair.answer, pair.reference, pair.unmatched_answer_rows),
    )
    vertices: list[Floats] = []
    for _, side, _ in sides:
        for vertex in _iterate_vertices(side, pair.is_decision, oracle, random):
            vertices.append(vertex)
            yield vertex
    # Interior points can fall into the gaps of a disjunction.
    for first, second in pairwise(vertices):
        between = first + random.random() * (second - first)
        yield np.where(pair.is_integer, np.round(between), between)
    is_affected = _mark_affected_columns(pair)
    for side, other, unmatched in sides:
        for inequality_index in _select_target_rows(side, unmatched, is_affected, pair.is_decision, random).tolist():
            yield from _probe_boundary(side, other, inequality_index, pair, oracle)


def sample_feasible_points(side: AnalyzedModel, is_decision: Mask, oracle: Oracle) -> Floats:
    """Return seeded random vertices of the feasible region of `side`, as the rows of an array."""
    vertices = _iterate_vertices(side, is_decision, oracle, np.random.default_rng(SEED))
    return np.array(list(vertices)).reshape(-1, len(is_decision))


def _iterate_vertices(
    side: AnalyzedModel, is_decision: Mask, oracle: Oracle, random: np.random.Generator
) -> Iterator[Floats]:
    # Finite bounds and integer directions keep each solve fast: an unbounded integer program can be a subset-sum
    # problem.
    program = _bound_auxiliaries(side, is_decision)
    if (start := oracle.find_feasible_point(program)) is None:
        return
    numbers = np.abs(np.concatenate([program.row_lower, program.row_upper, *side.implied_bounds, start, [1]]))
    radius = DECISION_RANGE_FACTOR * numbers[np.isfinite(numbers)].max()
    program = program.tighten_bounds(is_decision, -radius, radius)
    for _ in range(RANDOM_DIRECTION_COUNT):
        direction = np.round(10 * random.standard_normal(len(is_decision))) * is_decision
        if (vertex := oracle.solve_program(program.replace_cost(direction)).point) is None:
            return
        yield vertex


def _bound_auxiliaries(side: AnalyzedModel, is_decision: Mask) -> Program:
    """Return the program of `side` with finite bounds on its auxiliary columns, which speeds up the solver."""
    program = side.program
    is_linked = np.bincount(program.matrix.indices, minlength=len(program.cost)) > 0
    numbers = np.abs(
        np.concatenate([program.matrix.data, program.row_lower, program.row_upper, *side.implied_bounds, [1]])
    )
    radius = AUXILIARY_RANGE_FACTOR * numbers[np.isfinite(numbers)].max()
    return program.tighten_bounds(is_linked & ~is_decision, -radius, radius)


def _mark_affected_columns(pair: ModelPair) -> Mask:
    """Return a mask of the auxiliary columns of `pair` that rows connect to a column where the models differ."""
    auxiliary = ~pair.is_decision
    seeds = pair.is_unshared | ~np.isclose(pair.reference.cost * (pair.cost_factor or 1), pair.answer.cost)
    seeds[pair.domain_mismatches] = True
    seeds[pair.reference.inequalities.matrix[pair.unmatched_reference_rows].indices] = True
    seeds[pair.answer.inequalities.matrix[pair.unmatched_answer_rows].indices] = True
    links = csr_array(
        abs(vstack([pair.reference.inequalities.matrix, pair.answer.inequalities.matrix])).multiply(auxiliary)
    )
    links.eliminate_zeros()
    component = sparse.csgraph.connected_components(links.T @ links, directed=False)[1]
    is_affected: Mask = auxiliary & np.isin(component, component[seeds & auxiliary])
    return is_affected


def _select_target_rows(
    side: AnalyzedModel, unmatched: Ints, is_affected: Mask, decisions: Mask, random: np.random.Generator
) -> Ints:
    inequalities = side.inequalities
    is_target = inequalities.mark_rows_with_columns(is_affected)
    is_target[unmatched] = True
    targets = random.permutation(
        np.flatnonzero(
            is_target & inequalities.mark_rows_with_columns(decisions) & (inequalities.row_indices != FROM_DOMAIN)
        )
    )
    statements = side.model.source_indices[inequalities.row_indices[targets]]
    return np.concatenate(
        [targets[:0], *(targets[statements == item][:MAX_ROWS_PER_STATEMENT] for item in np.unique(statements))]
    )


def _probe_boundary(
    side: AnalyzedModel, other: AnalyzedModel, inequality_index: int, pair: ModelPair, oracle: Oracle
) -> Iterator[Floats]:
    """Yield a point where row `inequality_index` of `side` is tight, then its extreme violations in `other`."""
    row = side.inequalities.get_dense_row(inequality_index)
    direction = row * pair.is_decision
    direction /= np.abs(direction).max()
    indicators = side.is_binary & ~pair.is_decision & (row != 0)
    activated = _bound_auxiliaries(side, pair.is_decision).tighten_bounds(
        indicators, row[indicators] > 0, row[indicators] > 0
    )
    boundary_point = oracle.maximize_direction(activated, row / side.inequalities.min_coefficients[inequality_index])
    if boundary_point is not None:
        yield boundary_point
        probe_activity = float(direction @ boundary_point) + BOUNDARY_STEP * max(
            abs(float(direction @ boundary_point)), 1.0
        )
        nearest = oracle.solve_program(
            _bound_auxiliaries(other, pair.is_decision)
            .add_row(direction, probe_activity, np.inf)
            .replace_cost(direction)
        ).point
        if nearest is not None:
            yield nearest
    if (
        indicators.any()
        and (farthest := oracle.maximize_direction(_bound_auxiliaries(other, pair.is_decision), direction)) is not None
    ):
        yield farthest
