"""Scores each answer. A missing value gets the worst score, and an inconclusive answer is excluded."""

from enum import StrEnum
from functools import cache

import numpy as np
from pandas import DataFrame

from pytest_optfidelity.equivalence.result import CALL_METRICS, JUDGED_METRICS, METRICS, UndecidedCause, Verdict
from pytest_optfidelity.records.record import Outcome
from pytest_optfidelity.reporting.analysis.table import FRACTION_METRICS, TEST_COLUMNS, get_custom_metrics
from pytest_optfidelity.util.text import escape_control_characters

# The study's model metrics, which make up the score and the radar chart.
QUALITY_METRICS = (*FRACTION_METRICS, "optimality_gap", "obj_rmse", "cons_rmse")
SOLVER_TOLERANCE = 1e-6


class AnswerState(StrEnum):
    """The display category of an answer: its verdict, refined by solver status, truncation and errors."""

    EQUIVALENT = "equivalent"
    # The optimum is correct, and the spec has no reference model.
    OPTIMUM_MATCHES = "optimum matches"
    DIFFERENT = "different"
    NO_OPTIMUM = "no optimum"
    UNREADABLE = "unreadable"
    UNDECIDED = "undecided"
    TRUNCATED = "truncated"
    ERROR = "error"
    NO_VERDICT = "no verdict"


# The states that are caused by a limit of the run or of this package, and not by the LLM.
UNATTRIBUTED_STATES = (AnswerState.UNDECIDED, AnswerState.TRUNCATED, AnswerState.ERROR)


class ScoredAnswers:
    """The state, metric values and scores of each row of `table`, in data frames with the same index."""

    def __init__(self, table: DataFrame) -> None:
        self.table = table
        self.answers = answers = table[TEST_COLUMNS].map(cache(escape_control_characters))
        answers["accepted"] = table["accepted"].eq(True)
        answers["state"] = _classify_answers(table)
        answers["counted"] = answers["accepted"] | ~answers["state"].isin(
            [AnswerState.UNDECIDED, AnswerState.TRUNCATED]
        )
        self.has_verdicts = bool(answers["state"].ne(AnswerState.NO_VERDICT).any())
        self.has_pass_rates = bool(table["accepted"].notna().any())

        values = table[[*METRICS, *get_custom_metrics(table)]].astype(float).replace([np.inf, -np.inf], np.nan)
        # A quality metric that no judged answer has still lowers the score.
        self.metrics = [name for name in values.columns if values[name].notna().any() or self._is_required(name)]
        self.quality_metrics = [name for name in self.metrics if name in QUALITY_METRICS]
        self.values = values[self.metrics]
        self.imputed_values, self.metric_scores = self._score_metrics()
        answers["score"] = self.metric_scores[self.quality_metrics].mean(axis=1)

    def _is_required(self, metric: str) -> bool:
        return metric in QUALITY_METRICS and bool(self.table["proved"].notna().any())

    def _score_metrics(self) -> tuple[DataFrame, DataFrame]:
        """Return the values with each missing one imputed, and the score from 0 to 1 of each value."""
        answers, columns = self.answers, self.values.columns
        is_fraction, is_counted = columns.isin(FRACTION_METRICS), answers[["counted"]].to_numpy()
        has_no_fault = answers["state"].isin(
            [AnswerState.EQUIVALENT, AnswerState.OPTIMUM_MATCHES, AnswerState.UNDECIDED]
        )
        # A metric that is undefined for a correct answer does not apply to its problem.
        is_inapplicable = self.values.isna() & np.outer(has_no_fault, columns.isin(JUDGED_METRICS))
        values = np.where(is_counted, np.where(is_inapplicable, is_fraction, self.values), np.nan)
        values[np.abs(values) <= SOLVER_TOLERANCE] = 0
        maximum = DataFrame(values).groupby(answers["problem"]).transform("max").to_numpy()
        # Where every known error is 0, a missing one has no worst value.
        worst = np.where(is_fraction, 0, np.where(maximum > 0, maximum, np.nan))
        imputed = np.where(np.isnan(values) & columns.isin(METRICS) & is_counted, worst, values)
        scores = np.nan_to_num(np.where(is_fraction, values, 1 - values / np.where(maximum > 0, maximum, 1))).clip(0, 1)
        # An answer without a model gets no score for low latency or few tokens.
        has_no_model = answers["state"].isin([AnswerState.UNREADABLE, AnswerState.ERROR])
        scores[np.outer(has_no_model, columns.isin(CALL_METRICS))] = 0
        return DataFrame(imputed, columns=columns), DataFrame(np.where(is_counted, scores, np.nan), columns=columns)


def _classify_answers(table: DataFrame) -> list[AnswerState]:
    states = []
    for row in table[
        ["verdict", "error", "outcome", "status", "truncated", "accepted", "undecided_cause"]
    ].itertuples():
        if not row.verdict:
            states.append(AnswerState.ERROR if row.error or row.outcome == Outcome.ERROR else AnswerState.NO_VERDICT)
        elif row.truncated and not row.accepted:
            states.append(AnswerState.TRUNCATED)
        elif row.undecided_cause == UndecidedCause.NO_REFERENCE and row.accepted:
            states.append(AnswerState.OPTIMUM_MATCHES)
        elif row.verdict == Verdict.DIFFERENT and row.status in ("infeasible", "unbounded"):
            states.append(AnswerState.NO_OPTIMUM)
        else:
            states.append(AnswerState(str(row.verdict)))
    return states
