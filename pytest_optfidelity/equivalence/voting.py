"""Selects among several answers by mutual equivalence, without the reference."""

from collections.abc import Sequence

from pytest_optfidelity.equivalence.judge import compare_models
from pytest_optfidelity.equivalence.result import Verdict
from pytest_optfidelity.ir.sparse_model import Model
from pytest_optfidelity.solvers.solver import Solver


def find_largest_equivalence_class(models: Sequence[Model | None], solver: Solver) -> list[int]:
    """Return the indices of the largest equivalence class of `models`, the first on a tie.

    None is an unreadable answer.
    """
    groups: list[tuple[Model, list[int]]] = []
    for position, model in enumerate(models):
        if model is None:
            continue
        if group := next((members for first, members in groups if _are_equivalent(first, model, solver)), None):
            group.append(position)
        else:
            groups.append((model, [position]))
    return max((members for _, members in groups), key=len, default=[])


def _are_equivalent(one: Model, other: Model, solver: Solver) -> bool:
    """Return whether `one` and `other` are equivalent, with the columns of the smaller model as the decisions."""
    smaller, larger = sorted((one, other), key=lambda model: model.column_count)
    return compare_models(smaller, larger, solver).verdict == Verdict.EQUIVALENT
