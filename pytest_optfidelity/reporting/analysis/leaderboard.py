"""Ranks LLMs, or LLM and prompt pairs, by pass rate and then by score."""

from collections import Counter
from dataclasses import dataclass, replace
from statistics import fmean
from typing import NamedTuple

from pandas import DataFrame

from pytest_optfidelity.gates.proportion import Proportion, compute_clustered_interval, estimate_pass_at_k
from pytest_optfidelity.reporting.analysis.scores import ScoredAnswers


class Estimate(NamedTuple):
    mean: float
    lower: float
    upper: float


@dataclass(frozen=True)
class LeaderboardRow:
    llm: str
    # None in a row for all prompts.
    prompt: str | None
    answer_count: int
    # The denominator of the pass rate and the score, which excludes inconclusive answers.
    counted_answer_count: int
    problem_count: int
    pass_rate: Estimate | None
    score: Estimate | None
    pass_at_k: float | None
    optimum_correct: Proportion | None
    state_counts: dict[str, int]
    # The number of answers with no value for one of the score's metrics.
    incomplete_count: int
    rank: int = 0


def build_leaderboard(scored: ScoredAnswers, k: int, *, by_prompt: bool) -> list[LeaderboardRow]:
    answers = scored.answers.assign(
        optimum_correct=scored.table["optimum_correct"].astype(float).mask(scored.table["truncated"].eq(True)),
        incomplete=scored.values[scored.quality_metrics].isna().any(axis=1),
    )
    groups = answers.groupby(["llm", "prompt"] if by_prompt else ["llm"], sort=False)
    rows = sorted((_build_row(scored, group, k, by_prompt) for _, group in groups), key=_get_rank_key, reverse=True)
    ranks: dict[tuple[float, ...], int] = {}
    return [replace(row, rank=ranks.setdefault(_get_rank_key(row), position)) for position, row in enumerate(rows, 1)]


def _get_rank_key(row: LeaderboardRow) -> tuple[float, ...]:
    return tuple(round(estimate.mean, 9) for estimate in (row.pass_rate, row.score) if estimate)


def _build_row(scored: ScoredAnswers, answers: DataFrame, k: int, by_prompt: bool) -> LeaderboardRow:
    counted, optima = answers[answers["counted"]], answers["optimum_correct"].dropna()
    has_pass_rate, pass_at_k = scored.has_pass_rates and len(counted), None
    if has_pass_rate and k > 1:
        pass_at_k = fmean(
            estimate_pass_at_k(k, test) for test in _sum_groups(counted, ["problem", "prompt"], "accepted")
        )
    return LeaderboardRow(
        answers["llm"].iloc[0],
        answers["prompt"].iloc[0] if by_prompt else None,
        answer_count=len(answers),
        counted_answer_count=len(counted),
        problem_count=answers["problem"].nunique(),
        pass_rate=_estimate_mean(counted, "accepted") if has_pass_rate else None,
        score=_estimate_mean(counted, "score") if scored.quality_metrics and len(counted) else None,
        pass_at_k=pass_at_k,
        optimum_correct=Proportion(int(optima.sum()), len(optima)) if len(optima) else None,
        state_counts=dict(Counter(answers["state"].tolist())),
        incomplete_count=int(answers["incomplete"].sum()),
    )


def _estimate_mean(answers: DataFrame, column: str) -> Estimate:
    """Return the mean of `column` with its confidence interval, clustered by problem.

    The interval assumes Bernoulli variance, which is an upper bound for values in [0, 1].
    """
    return Estimate(
        float(answers[column].mean()), *compute_clustered_interval(_sum_groups(answers, ["problem"], column))
    )


def _sum_groups(answers: DataFrame, keys: list[str], column: str) -> list[Proportion]:
    groups = answers.groupby(keys, sort=False)[column]
    return list(map(Proportion, groups.sum().tolist(), groups.size().tolist(), strict=True))
