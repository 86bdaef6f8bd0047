"""Exact one-sided tests for a decrease in correct answers, stratified by problem.

Under the null hypothesis, the number of a problem's correct answers that are in the current run is hypergeometric. One
test applies to each problem alone, and another to the sum over problems. They share one significance level.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cache, reduce
from math import lgamma
from typing import NamedTuple

import numpy as np

from pytest_optfidelity.gates.proportion import Proportion
from pytest_optfidelity.ir.arrays import Floats

# The overall significance level, and the part of it that the tests of single problems may use.
SIGNIFICANCE_LEVEL, STRATUM_SIGNIFICANCE_LEVEL = 0.04, 0.025
_ROUNDING_FACTOR = 1 + 1e-9


class Stratum(NamedTuple):
    before: Proportion
    after: Proportion

    @property
    def margins(self) -> tuple[int, int, int]:
        """Return the total answer count, the correct answer count, and the answer count of the current run."""
        return self.before.total + self.after.total, self.before.successes + self.after.successes, self.after.total


class RegressionEvidence(NamedTuple):
    # These two describe the sum over all groups.
    p_value: float
    is_significant: bool
    regressed_groups: list[str]
    collapsed_strata: set[Stratum]

    @property
    def is_regression(self) -> bool:
        return bool(self.is_significant or self.regressed_groups or self.collapsed_strata)


def detect_regression(groups: Mapping[str, Sequence[Stratum]], comparison_count: int = 1) -> RegressionEvidence:
    """Test the pooled strata, each stratum, and each of `groups` for a significant decrease.

    The significance level is divided by `comparison_count`, the number of calls that determine one gate.
    """
    strata = [stratum for group in groups.values() for stratum in group]
    cutoff, used_level = _compute_cutoff(strata, STRATUM_SIGNIFICANCE_LEVEL / comparison_count)
    collapsed_strata = {stratum for stratum in set(strata) if _compute_p_value([stratum]) <= cutoff}
    p_value, level = _compute_p_value(strata), (SIGNIFICANCE_LEVEL / comparison_count - used_level) * _ROUNDING_FACTOR
    if len(groups) < 2:
        return RegressionEvidence(p_value, p_value <= level, [], collapsed_strata)
    regressed_groups = [label for label, group in groups.items() if _compute_p_value(group) <= level / 2 / len(groups)]
    return RegressionEvidence(p_value, p_value <= level / 2, regressed_groups, collapsed_strata)


@cache
def _compute_pmf(total: int, successes: int, draws: int) -> Floats:
    """Return the hypergeometric PMF for 0 to `draws` successes, without the slow import of scipy.stats."""

    def compute_log_binomial(n: int, k: int) -> float:
        return lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1) if 0 <= k <= n else -np.inf

    log_counts = [
        compute_log_binomial(successes, count) + compute_log_binomial(total - successes, draws - count)
        for count in range(draws + 1)
    ]
    return np.asarray(np.exp(np.array(log_counts) - compute_log_binomial(total, draws)))


def _compute_p_value(strata: Sequence[Stratum]) -> float:
    # A stratum whose answers are all correct or all incorrect has zero variance.
    informative = [stratum for stratum in strata if 0 < stratum.margins[1] < stratum.margins[0]]
    pmf = reduce(np.convolve, (_compute_pmf(*stratum.margins) for stratum in informative), np.ones(1))
    return min(float(pmf[: sum(stratum.after.successes for stratum in informative) + 1].sum()), 1.0)


def _compute_cutoff(strata: Sequence[Stratum], level: float) -> tuple[float, float]:
    """Return the largest per-stratum p-value cutoff with a family-wise error rate within `level`, and that rate.

    Most strata cannot attain a small p-value, so this is much less conservative than the Bonferroni correction.
    """
    counts = Counter(stratum.margins for stratum in strata)
    cdfs = {margins: np.cumsum(_compute_pmf(*margins)) for margins in counts}
    best = 0.0, 0.0
    for cutoff in sorted(
        {float(value) * _ROUNDING_FACTOR for cdf in cdfs.values() for value in cdf if 0 < value <= level}
    ):
        pass_probabilities = [(1 - cdf[cdf <= cutoff].max(initial=0)) ** counts[key] for key, cdf in cdfs.items()]
        if (error_rate := 1 - float(np.prod(pass_probabilities))) > level:
            break
        best = cutoff, error_rate
    return best
