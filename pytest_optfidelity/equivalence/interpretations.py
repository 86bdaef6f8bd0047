"""Judges every interpretation of an answer. A verdict requires that all of them agree."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from pytest_optfidelity.equivalence.judge import build_unreadable_result, compare_models
from pytest_optfidelity.equivalence.result import FindingKind, Result, UndecidedCause, Verdict
from pytest_optfidelity.errors import AmbiguousAnswer, UnreadableAnswer
from pytest_optfidelity.frontends.parse_result import Interpretation, ParseResult
from pytest_optfidelity.ir.sparse_model import Model
from pytest_optfidelity.solvers.solver import Solver

# Results omit the spans with these rules, which are the majority.
_NON_FORMULA_RULES = ("markup", "label or prose", "description")


def judge_interpretations(
    parsed: ParseResult, judge_models: Callable[[Sequence[Model]], Result], solver: Solver
) -> Result:
    """Return the result for the primary interpretation of `parsed`, or `undecided` if another has another verdict."""
    result = replace(judge_models(parsed.models), assumptions=parsed.assumptions)
    # The alternatives with the fewest added rows come last, and locate the ambiguous line most precisely.
    for alternative in reversed(parsed.alternatives):
        other = judge_models(alternative.models)
        has_same_verdict = other.verdict == result.verdict and (
            alternative.is_exhaustive or _covers_omitted_interpretations(result, other)
        )
        if not has_same_verdict and not _is_equivalent_to_primary(parsed, alternative, solver):
            undecided = replace(
                build_unreadable_result(_make_ambiguity_error(alternative)), assumptions=parsed.assumptions
            )
            result = replace(
                undecided,
                objective_value=result.objective_value,
                status=result.status,
                optimum_correct=result.optimum_correct,
            )
        if other.optimum_correct != result.optimum_correct:
            result = replace(result, optimum_correct=None, objective_value=None, status=None)
        if other.keeps_optimum != result.keeps_optimum:
            result = replace(result, keeps_optimum=False)
        if result.undecided_cause == UndecidedCause.AMBIGUOUS_ANSWER and result.optimum_correct is None:
            break
    return replace(result, spans=tuple(span for span in parsed.build_spans() if span.rule not in _NON_FORMULA_RULES))


def check_unique_model(parsed: ParseResult, solver: Solver) -> None:
    """Raise `AmbiguousAnswer` unless every interpretation in `parsed` is equivalent to the primary interpretation."""
    for alternative in reversed(parsed.alternatives):
        if not _is_equivalent_to_primary(parsed, alternative, solver):
            raise _make_ambiguity_error(alternative)


def _covers_omitted_interpretations(loosest: Result, tightest: Result) -> bool:
    """Return whether the common verdict of `loosest` and `tightest` applies to the interpretations between them."""
    if loosest.verdict != Verdict.DIFFERENT:
        return True
    # A decision that the loosest model excludes, or that the tightest allows, is a witness for every interpretation.
    return bool(
        (loosest.witness and loosest.witness.kind == "forbids")
        or (tightest.witness and tightest.witness.kind == "allows")
    )


def _is_equivalent_to_primary(parsed: ParseResult, alternative: Interpretation, solver: Solver) -> bool:
    try:
        pairs = zip(parsed.models, alternative.models, strict=False)
        return all(_have_same_solutions(primary, other, solver) for primary, other in pairs)
    except UnreadableAnswer:
        return False


def _have_same_solutions(primary: Model, other: Model, solver: Solver) -> bool:
    result = compare_models(primary, other, solver)
    return result.verdict == Verdict.EQUIVALENT and not any(
        finding.kind == FindingKind.OBJECTIVE for finding in result.findings
    )


def _make_ambiguity_error(alternative: Interpretation) -> AmbiguousAnswer:
    return AmbiguousAnswer(
        f"{alternative.reason}, and the interpretations differ", alternative.source.line, alternative.source.text
    )
