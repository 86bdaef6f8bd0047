"""Proportions, their confidence intervals, and pass@k."""

from collections.abc import Iterable, Sequence
from math import comb, sqrt
from statistics import NormalDist
from typing import NamedTuple

CONFIDENCE = 0.95
_Z_SCORE = NormalDist().inv_cdf((1 + CONFIDENCE) / 2)


class Proportion(NamedTuple):
    successes: int
    total: int

    @property
    def rate(self) -> float:
        return self.successes / self.total

    def __str__(self) -> str:
        return f"{self.successes:,} of {self.total:,}"


def sum_proportions(proportions: Iterable[Proportion]) -> Proportion:
    return Proportion(*map(sum, zip((0, 0), *proportions, strict=True)))


def compute_wilson_interval(successes: float, total: float) -> tuple[float, float]:
    """Return the Wilson interval of `successes` in `total`.

    Unlike `scipy.stats.binomtest`, accepts fractional counts.
    """
    center = (successes + _Z_SCORE**2 / 2) / (total + _Z_SCORE**2)
    margin = _Z_SCORE * sqrt(max(successes * (total - successes), 0) / total + _Z_SCORE**2 / 4) / (total + _Z_SCORE**2)
    return max(center - margin, 0.0), min(center + margin, 1.0)


def compute_clustered_interval(clusters: Sequence[Proportion]) -> tuple[float, float]:
    """Return the interval of the pooled rate, with the sample size divided by the design effect of `clusters`."""
    successes, total = sum_proportions(clusters)
    total_variance = successes * (total - successes) / total
    within_variance = sum(count * (size - count) / (size - 1) for count, size in clusters if size > 1)
    # The z-score term keeps the estimate conservative until a cluster has enough differing answers.
    correlation = min(max(1 - within_variance / (total_variance + _Z_SCORE**2), 0), 1) if len(clusters) > 1 else 0
    effective_size = total / (1 + (total / len(clusters) - 1) * correlation)
    return compute_wilson_interval(successes / total * effective_size, effective_size)


def estimate_pass_at_k(k: int, proportion: Proportion) -> float:
    """Return the unbiased estimate of the probability that one of `k` answers passes (arXiv 2107.03374)."""
    k = min(k, proportion.total)
    return 1 - comb(proportion.total - proportion.successes, k) / comb(proportion.total, k)
