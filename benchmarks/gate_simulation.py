"""Estimates the baseline gate's false positive rate and power at 30 problems x 5 samples."""

import numpy as np

from pytest_optfidelity.gates.baseline import evaluate_baseline_gate
from pytest_optfidelity.gates.baseline_file import build_entries
from tests.support.record_builders import build_run

PROBLEM_COUNT, SAMPLE_COUNT = 30, 5
# Maps each correct answer count to the key and the baseline entry of each problem.
ENTRIES = [list(build_entries(build_run([count] * PROBLEM_COUNT)).items()) for count in range(SAMPLE_COUNT + 1)]


def draw_uniform_rates(generator, before, after):
    return np.full(PROBLEM_COUNT, before), np.full(PROBLEM_COUNT, after)


def draw_bimodal_rates(generator, before, after):
    """Return success rates of 0.97 or 0.03 for two runs, with mean rates `before` and `after`."""
    difficulty = generator.permutation(PROBLEM_COUNT) + 0.5
    return [np.where(difficulty < PROBLEM_COUNT * (rate - 0.03) / 0.94, 0.97, 0.03) for rate in (before, after)]


def draw_beta_rates(generator, before, after):
    """Return rates from a U-shaped beta distribution, and the same rates scaled by `after / before`."""
    rates = generator.beta(0.5 * before, 0.5 * (1 - before), PROBLEM_COUNT)
    return rates, rates * after / before


def draw_run(generator, rates):
    return dict(ENTRIES[count][index] for index, count in enumerate(generator.binomial(SAMPLE_COUNT, rates)))


def estimate_failure_rate(draw_rates, before, after, trial_count=2000, seed=1):
    generator, failure_count = np.random.default_rng(seed), 0
    for _ in range(trial_count):
        runs = [draw_run(generator, rates) for rates in draw_rates(generator, before, after)]
        failure_count += evaluate_baseline_gate(*runs).outcome != "passed"
    return failure_count / trial_count


if __name__ == "__main__":
    print(f"{'':20}{'0.8 unchanged':>15}{'0.5 unchanged':>15}{'0.8 to 0.6':>15}")
    for distribution in draw_uniform_rates, draw_bimodal_rates, draw_beta_rates:
        results = (estimate_failure_rate(distribution, *pair) for pair in ((0.8, 0.8), (0.5, 0.5), (0.8, 0.6)))
        print(f"{distribution.__name__:20}" + "".join(f"{rate:15.1%}" for rate in results), flush=True)
