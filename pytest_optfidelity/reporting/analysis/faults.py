"""Counts faults: by kind, by constraint family, and among the answers with the correct optimum."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from pandas import DataFrame

from pytest_optfidelity.reporting.analysis.scores import SOLVER_TOLERANCE, AnswerState, ScoredAnswers
from pytest_optfidelity.util.text import escape_control_characters, truncate_text

_MAX_EXAMPLE_LENGTH = 200


@dataclass(frozen=True)
class FaultCount:
    kind: str
    component: str
    answer_count: int
    # Sorted by decreasing frequency.
    problems: list[str]
    example: str


class FamilyCounts(NamedTuple):
    wrong: int
    unreadable: int
    total: int


@dataclass(frozen=True)
class FamilyFaults:
    problem: str
    component: str
    counts_by_llm: dict[str, FamilyCounts]


@dataclass(frozen=True)
class OptimumCounts:
    llm: str
    answer_count: int
    correct_optimum_count: int
    # The answers with the correct optimum and a wrong model, and those of them with `keeps_optimum`.
    wrong_model_count: int
    restricted_count: int


def list_faults(scored: ScoredAnswers) -> list[dict[tuple[str, str], str]]:
    """Return the faults of each answer in `scored`. Errors and inconclusive answers get an empty dict."""
    is_judged = _select_conclusive_answers(scored)
    return [faults or {} if flag else {} for faults, flag in zip(scored.table["faults"], is_judged, strict=True)]


def count_faults(scored: ScoredAnswers) -> list[FaultCount]:
    """Return the answer count of each (finding kind, component) pair in `scored`, in descending order."""
    messages: dict[tuple[str, str], dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for problem, faults in zip(scored.answers["problem"].tolist(), list_faults(scored), strict=True):
        for label, message in faults.items():
            messages[label][problem].append(message)
    counts = []
    for label, by_problem in messages.items():
        problems = sorted(by_problem, key=lambda problem: -len(by_problem[problem]))
        example = truncate_text(Counter(by_problem[problems[0]]).most_common(1)[0][0], _MAX_EXAMPLE_LENGTH)
        counts.append(FaultCount(*label, sum(map(len, by_problem.values())), problems, example))
    return sorted(counts, key=lambda count: -count.answer_count)


def count_family_faults(scored: ScoredAnswers) -> list[FamilyFaults]:
    """Return the counts for each problem and constraint family in `scored`, sorted by descending fault count."""
    components: dict[str, dict[str, None]] = defaultdict(dict)
    totals: dict[str, Counter[str]] = defaultdict(Counter)
    wrong, unreadable = Counter[tuple[str, str, str]](), Counter[tuple[str, str]]()
    answers = scored.answers[["problem", "llm", "state"]].assign(components=scored.table["components"])
    rows = zip(answers.to_numpy().tolist(), list_faults(scored), _select_conclusive_answers(scored), strict=True)
    for (problem, llm, state, spec_components), faults, is_conclusive in rows:
        if is_conclusive:
            names = sorted({name for _, name in faults if name and state != AnswerState.UNREADABLE})
            components[problem] |= dict.fromkeys([*map(escape_control_characters, spec_components or ()), *names])
            totals[problem][llm] += 1
            unreadable[problem, llm] += state == AnswerState.UNREADABLE
            wrong.update((problem, name, llm) for name in names)
    families = [
        FamilyFaults(
            problem,
            name,
            {
                llm: FamilyCounts(wrong[problem, name, llm], unreadable[problem, llm], total)
                for llm, total in totals[problem].items()
            },
        )
        for problem, names_by_order in components.items()
        for name in names_by_order
    ]
    return sorted(families, key=lambda family: -sum(counts.wrong for counts in family.counts_by_llm.values()))


def classify_optima(scored: ScoredAnswers) -> DataFrame:
    """Return the boolean columns `correct_optimum`, `wrong_model` and `restricted`. Each implies the previous one."""
    values = scored.values.reindex(columns=["optimality_gap", "cons_recall", "cons_rmse", "obj_rmse"])
    if scored.has_verdicts:
        is_wrong = scored.answers["state"].isin([AnswerState.DIFFERENT, AnswerState.NO_OPTIMUM])
    else:
        is_wrong = (values["cons_recall"] < 1) | (values["cons_rmse"] > 0) | (values["obj_rmse"] > 0)
    # An external CSV file has the gap, but no `optimum_correct`.
    reported = scored.table["optimum_correct"]
    has_correct_optimum = reported.eq(True).where(reported.notna(), values["optimality_gap"] <= SOLVER_TOLERANCE)
    has_correct_optimum &= scored.table["truncated"].ne(True)
    is_restricted = has_correct_optimum & is_wrong & scored.table["keeps_optimum"].eq(True)
    return DataFrame(
        {
            "correct_optimum": has_correct_optimum,
            "wrong_model": has_correct_optimum & is_wrong,
            "restricted": is_restricted,
        }
    )


def count_optima(scored: ScoredAnswers) -> list[OptimumCounts]:
    if "optimality_gap" not in scored.metrics:
        return []
    groups = classify_optima(scored).groupby(scored.answers["llm"], sort=False)
    rows = zip(groups.size().items(), groups.sum().to_numpy().tolist(), strict=True)
    return [OptimumCounts(str(llm), int(size), *counts) for (llm, size), counts in rows]


def _select_conclusive_answers(scored: ScoredAnswers) -> list[bool]:
    return (scored.answers["counted"] & scored.answers["state"].ne(AnswerState.ERROR)).tolist()
