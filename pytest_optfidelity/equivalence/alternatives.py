"""Judges an answer against a spec that accepts several models."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from pytest_optfidelity.equivalence.judge import judge_answer
from pytest_optfidelity.equivalence.reference import Reference
from pytest_optfidelity.equivalence.result import Result, Verdict
from pytest_optfidelity.ir.sparse_model import Model
from pytest_optfidelity.solvers.solver import Solver


def judge_against_alternatives(
    accepted: Mapping[str | None, Sequence[Reference]], models: Sequence[Model], solver: Solver
) -> Result:
    """Return the best result of `models` over `accepted`, which is keyed by alternative name, or None for the main."""
    results = {}
    for name, references in accepted.items():
        results[name] = result = judge_answer(references, models, solver)
        if result.verdict == Verdict.EQUIVALENT and result.proved and not result.findings:
            break
    name, result = min(results.items(), key=lambda item: _rank_result(item[1]))
    if len(accepted) == 1:
        return result
    label = "the main reference" if name is None else f"the alternative `{name}`"
    note = f"Judged against {label}, the closest of the {len(accepted)} models that the spec accepts."
    return replace(result, alternative=name, notes=(*result.notes, note))


def _rank_result(result: Result) -> tuple[float, ...]:
    """Return a sort key for `result`. `undecided` ranks above `different`, which must hold for every accepted model."""
    gap = result.metrics["optimum_rmse"]
    return (
        (Verdict.EQUIVALENT, Verdict.UNDECIDED, Verdict.DIFFERENT).index(result.verdict),
        not result.keeps_optimum,
        not result.proved,
        len(result.findings),
        float("inf") if gap is None else gap,
    )
