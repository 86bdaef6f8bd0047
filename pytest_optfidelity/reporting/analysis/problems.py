"""Computes per-problem statistics: metric means, radar series, heatmap cells, and the best LLM and prompt."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from pandas import DataFrame

from pytest_optfidelity.equivalence.result import CALL_METRICS
from pytest_optfidelity.reporting.analysis.scores import AnswerState, ScoredAnswers
from pytest_optfidelity.reporting.analysis.table import TEST_COLUMNS, convert_to_json_rows

_MIN_RANGE = 1e-12
_BEST_KEYS = {"llm": ["problem", "llm"], "prompt": ["problem", "prompt"], "pair": TEST_COLUMNS}


class MeansRow(NamedTuple):
    llm: str
    prompt: str
    answer_count: int
    passed_count: int
    score: float | None
    # For each metric: its mean, and the number of answers that have a value for it.
    means: list[float | None]
    value_counts: list[int]


class RadarSeries(NamedTuple):
    llm: str
    answer_count: int
    # From 0 to 1, for each axis.
    values: list[float | None]


class HeatmapCell(NamedTuple):
    prompt: str
    answer_count: int
    value: float | None


class BestEntry(NamedTuple):
    # All candidates that tie, each an LLM, a prompt or both. The counts are those of the first.
    names: list[list[str]]
    candidate_count: int
    answer_count: int
    passed_count: int
    score: float | None


@dataclass(frozen=True)
class ProblemAnalysis:
    name: str
    difficulty: str | None
    tags: list[str]
    means: list[MeansRow] = field(default_factory=list)
    radar: list[RadarSeries] = field(default_factory=list)
    heatmap: list[HeatmapCell] = field(default_factory=list)
    best: dict[str, BestEntry] = field(default_factory=dict)


def get_radar_axes(scored: ScoredAnswers) -> list[str]:
    return [*scored.quality_metrics, "efficiency"]


def analyze_problems(scored: ScoredAnswers) -> list[ProblemAnalysis]:
    """Return a `ProblemAnalysis` for each problem in `scored`, sorted by name. Inconclusive answers are excluded."""
    specs = zip(scored.answers["problem"].tolist(), scored.table["difficulty"], scored.table["tags"], strict=True)
    problems = {name: ProblemAnalysis(name, difficulty, list(tags or ())) for name, difficulty, tags in specs}
    answers = scored.answers[scored.answers["counted"]]

    value_counts = _group_rows(scored.values.notna(), answers, TEST_COLUMNS).sum()
    with np.errstate(over="ignore", invalid="ignore"):
        means = _group_rows(scored.imputed_values, answers, TEST_COLUMNS).mean(skipna=False).where(value_counts > 0)
    rows = zip(
        _sum_answers(answers, TEST_COLUMNS), convert_to_json_rows(means), value_counts.values.tolist(), strict=True
    )
    for ((name, llm, prompt), *totals), row_means, row_counts in rows:
        problems[name].means.append(MeansRow._make((llm, prompt, *totals, row_means, row_counts)))

    radar = _normalize_scores(scored, answers, ["problem", "llm"]).round(4)
    for (name, llm), count, values in _iterate_groups(radar, answers):
        problems[name].radar.append(RadarSeries(llm, count, values))

    test_means = _normalize_scores(scored, answers, TEST_COLUMNS).mean(axis=1)
    heatmap = test_means.groupby(["problem", "prompt"], sort=False).mean().round(4).to_frame()
    for (name, prompt), count, (value,) in _iterate_groups(heatmap, answers):
        problems[name].heatmap.append(HeatmapCell(prompt, count, value))

    for title, keys in _BEST_KEYS.items():
        for name, entry in _find_best_entries(answers, keys):
            problems[name].best[title] = entry
    return [problems[name] for name in sorted(problems)]


def _group_rows(table: DataFrame, answers: DataFrame, keys: list[str]) -> Any:
    return table.loc[answers.index].groupby([answers[key] for key in keys], sort=False)


def _iterate_groups(table: DataFrame, answers: DataFrame) -> Iterator[tuple[Any, int, list[Any]]]:
    """Yield the key, the number of answers and the values of each row of the aggregated `table`."""
    counts = answers.groupby(list(table.index.names)).size().reindex(table.index)
    return zip(table.index, counts.tolist(), convert_to_json_rows(table), strict=True)


def _sum_answers(answers: DataFrame, keys: list[str]) -> Iterator[tuple[Any, int, int, float]]:
    """Yield each group's key, number of answers, number of accepted answers and mean score."""
    groups = answers.groupby(keys, sort=False)
    sizes, scores = groups.size(), groups["score"].mean().round(9).fillna(0)
    return zip(sizes.index, sizes.tolist(), groups["accepted"].sum().tolist(), scores.tolist(), strict=True)


def _normalize_scores(scored: ScoredAnswers, answers: DataFrame, keys: list[str]) -> DataFrame:
    """Return each group's value on each radar axis, min-max normalized among the groups of its problem.

    Where all groups tie, or there is only one, the score is not normalized.
    """
    scores = _group_rows(scored.metric_scores, answers, keys).mean()
    minimum = scores.groupby("problem").transform("min")
    ranges = scores.groupby("problem").transform("max") - minimum
    normalized: DataFrame = ((scores - minimum) / ranges).where(ranges > _MIN_RANGE, scores)
    # Answers from files have no latency or tokens, so their problem cannot be compared on those.
    has_value = scored.values.notna() | scored.answers[["state"]].eq(AnswerState.ERROR).to_numpy()
    is_comparable = _group_rows(has_value, answers, keys).any().groupby("problem").transform("all") & (
        ranges > _MIN_RANGE
    )
    efficiency = normalized.where(is_comparable).filter(items=CALL_METRICS).mean(axis=1)
    return normalized[scored.quality_metrics].assign(efficiency=efficiency)


def _find_best_entries(answers: DataFrame, keys: list[str]) -> Iterator[tuple[str, BestEntry]]:
    candidates = defaultdict(list)
    for (problem, *names), count, passed_count, score in _sum_answers(answers, keys):
        candidates[problem].append(((passed_count / count, score), names, count, passed_count))
    for problem, entries in candidates.items():
        best_key, _, count, passed_count = max(entries, key=lambda entry: entry[0])
        tied_names = [names for rank_key, names, *_ in entries if rank_key == best_key]
        yield problem, BestEntry(tied_names, len(entries), count, passed_count, best_key[1])
