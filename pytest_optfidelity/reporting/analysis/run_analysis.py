"""Aggregates the statistics of a run for summary.md, report.html and `optfidelity report`."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pandas import DataFrame

from pytest_optfidelity.gates.gate import Gate
from pytest_optfidelity.records.record import Outcome
from pytest_optfidelity.reporting.analysis.correlation import compute_correlations
from pytest_optfidelity.reporting.analysis.faults import count_family_faults, count_faults, count_optima
from pytest_optfidelity.reporting.analysis.leaderboard import build_leaderboard
from pytest_optfidelity.reporting.analysis.problems import analyze_problems
from pytest_optfidelity.reporting.analysis.scores import AnswerState, ScoredAnswers
from pytest_optfidelity.reporting.analysis.table import TEST_COLUMNS
from pytest_optfidelity.util.text import format_count

_OUTCOME_LABELS = {
    Outcome.ERROR: "errored",
    Outcome.FAILED: "failed",
    Outcome.XFAILED: "allowed to fail",
    Outcome.XPASSED: "passed unexpectedly",
    Outcome.PASSED: "passed",
}


@dataclass(frozen=True)
class Headline:
    # Passed, Failed or Error; Results if no test outcome or gate is recorded.
    status: str
    outcome: str
    scope: str


class RunAnalysis:
    def __init__(self, table: DataFrame, gates: Sequence[Gate] = ()) -> None:
        self.scored = scored = ScoredAnswers(table)
        self.gates = sorted(gates, key=lambda gate: gate.outcome == Outcome.PASSED)
        self.headline = _build_headline(scored, gates)
        # The k of pass@k.
        self.min_sample_count = int(scored.answers.groupby(TEST_COLUMNS).size().min())
        self.llm_ranking = build_leaderboard(scored, self.min_sample_count, by_prompt=False)
        self.pair_ranking = build_leaderboard(scored, self.min_sample_count, by_prompt=True)
        self.problems = analyze_problems(scored)
        self.correlations = compute_correlations(scored.values)
        self.faults = count_faults(scored)
        self.families = count_family_faults(scored)
        self.optima = count_optima(scored)
        self.caveats = list(self._generate_caveats())

    def _generate_caveats(self) -> Iterator[str]:
        table, answers = self.scored.table, self.scored.answers
        judged_count, instance_count = (table[name].astype(float) for name in ("instances_judged", "instances"))
        subsets = {
            "Judged on the shown instance only": (judged_count > 0) & (judged_count < instance_count),
            "Matching optimum, with no reference model to compare": answers["state"].eq(AnswerState.OPTIMUM_MATCHES),
            "Undecided, and left out of the pass rate and the score": ~answers["counted"]
            & answers["state"].eq(AnswerState.UNDECIDED),
            "Truncated by the token limit, and left out of the pass rate and the score": answers["state"].eq(
                AnswerState.TRUNCATED
            ),
            "Not judged because of an error, and counted as not passed": answers["state"].eq(AnswerState.ERROR),
        }
        for subject, mask in subsets.items():
            if mask.any():
                yield f"{subject}: {mask.sum():,} of {format_count(len(answers), 'answer')}."
        if any(row.problem_count < len(self.problems) for row in self.pair_ranking):
            yield "Not every row of the leaderboard covers every problem, so the rows are not strictly comparable."


def _build_headline(scored: ScoredAnswers, gates: Sequence[Gate]) -> Headline:
    answers, outcomes = scored.answers, list(Outcome)
    # A test whose samples have different outcomes takes the most severe.
    severities = scored.table["test_outcome"].fillna(scored.table["outcome"]).map(outcomes.index, na_action="ignore")
    test_severities = severities.astype(float).groupby([answers[name] for name in TEST_COLUMNS]).min().dropna()
    test_counts = Counter(outcomes[int(severity)] for severity in test_severities)
    gate_counts = Counter(gate.outcome for gate in gates)
    sentences = [
        f"{noun}: {', '.join(f'{counts[name]:,} {label}' for name, label in _OUTCOME_LABELS.items() if counts[name])}."
        for noun, counts in (("Gates", gate_counts), ("Tests", test_counts))
        if counts
    ]
    totals = test_counts + gate_counts
    status = (
        "Failed" if totals[Outcome.FAILED] else "Error" if totals[Outcome.ERROR] else "Passed" if totals else "Results"
    )
    problem_count, llm_count, prompt_count = answers[TEST_COLUMNS].nunique()
    return Headline(
        status,
        " ".join(sentences) or "No test outcome or gate is recorded.",
        f"{format_count(len(answers), 'answer')} to {format_count(problem_count, 'problem')}, "
        f"from {format_count(llm_count, 'LLM')} with {format_count(prompt_count, 'prompt')}.",
    )
