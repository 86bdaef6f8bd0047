import numpy as np
import pytest
from pandas import DataFrame
from scipy import stats

from pytest_optfidelity import score
from pytest_optfidelity.gates.gate import Gate
from pytest_optfidelity.records.record import Outcome, Record
from pytest_optfidelity.reporting.analysis.correlation import INFLUENCE_THRESHOLD, compute_correlations
from pytest_optfidelity.reporting.analysis.problems import get_radar_axes
from tests.support.cases import load_case_spec
from tests.support.record_builders import build_record, build_run
from tests.support.simulated_runs import analyze_records, simulate_run


def correlate_values(x, y):
    return compute_correlations(DataFrame({"x": x, "y": y}, dtype=float))[0]


def build_nonequivalent_record(llm, prompt="basic", **metrics):
    return build_record(llm=llm, prompt=prompt, verdict="different", metrics=metrics)


def compute_radar(records):
    analysis = analyze_records(records)
    axes = get_radar_axes(analysis.scored)
    return {llm: dict(zip(axes, values, strict=True)) for llm, _, values in analysis.problems[0].radar}


def compute_scores(records):
    return {row.llm: row.score.mean for row in analyze_records(records).llm_ranking}


@pytest.mark.parametrize("seed", range(20))
def test_correlation_matches_scipy_and_leave_one_out(seed):
    x, y = (np.random.default_rng(seed).standard_cauchy((2, 25)) * 3).round()
    x[0], y[1] = np.nan, np.nan
    actual = correlate_values(x, y)
    x, y = x[2:], y[2:]
    assert actual.row_count == 23
    assert (actual.pearson, actual.spearman) == pytest.approx((stats.pearsonr(x, y)[0], stats.spearmanr(x, y)[0]))
    without = np.array([stats.pearsonr(np.delete(x, row), np.delete(y, row))[0] for row in range(23)])
    row = np.abs(without - actual.pearson).argmax()
    is_influential = abs(without[row] - actual.pearson) >= INFLUENCE_THRESHOLD
    expected = (row + 2, pytest.approx(without[row])) if is_influential else (None, None)
    assert (actual.influential_row, actual.pearson_without) == expected


@pytest.mark.parametrize("outlier", [160, 1e12, 1e300])
def test_outlier_row_is_flagged_as_influential(outlier):
    actual = correlate_values([1, 2, 3, 4, outlier], [2, 1, 1, 2, outlier])
    assert actual.pearson == pytest.approx(1, abs=1e-3)
    assert (actual.influential_row, actual.pearson_without) == (4, pytest.approx(0))


def test_correlation_is_undefined_for_constant_or_short_columns():
    assert correlate_values([0.1] * 7, range(7)).pearson is None
    assert correlate_values([1, 2, np.nan], [1, 2, 3]).pearson is None
    nearly_constant = correlate_values([0, 0, 0, 5], [1, 2, 3, 4])
    assert (nearly_constant.influential_row, nearly_constant.pearson_without) == (3, None)


def test_leaderboard_ranks_by_pass_rate_then_score_with_ties():
    records = [build_nonequivalent_record("d", cons_recall=0.3), build_nonequivalent_record("c", cons_recall=0.65)]
    ranking = analyze_records([*records, build_record(llm="a"), build_record(llm="b")]).llm_ranking
    actual = [(row.rank, row.llm, row.pass_rate.mean, row.score.mean) for row in ranking]
    assert actual == [(1, "a", 1, 1), (1, "b", 1, 1), (3, "c", 0, pytest.approx(0.95)), (4, "d", 0, pytest.approx(0.9))]


def test_leaderboard_has_interval_pass_at_k_and_optimum_rate():
    records = build_run([3], 5, None, optimum_correct=True) + build_run([2], 2, llm="b")
    row = analyze_records(records).llm_ranking[1]
    assert row.pass_rate == pytest.approx((0.6, *stats.binomtest(3, 5).proportion_ci(method="wilson")))
    assert (row.pass_at_k, row.optimum_correct) == (pytest.approx(0.9), (3, 3))
    assert row.state_counts == {"equivalent": 3, "error": 2}


@pytest.mark.parametrize("verdict", ["unreadable", None])
def test_answer_without_model_never_raises_score(verdict):
    records = simulate_run(1, problems=["knapsack"])
    before = compute_scores(records)
    for index in range(0, len(records), 2):
        replacement = build_record(*records[index].test_id, verdict)
        after = compute_scores([*records[:index], replacement, *records[index + 1 :]])
        assert after[replacement.llm] <= before[replacement.llm]


@pytest.mark.parametrize("stored_keys", [{"verdict": "undecided"}, {"verdict": "unreadable", "truncated": True}])
def test_inconclusive_answer_changes_no_statistic(stored_keys):
    records = [*build_run([1], 2), *build_run([2], 2, llm="b")]
    findings = [{"kind": "unreadable", "component": None, "message": "m"}]
    extra = [build_record(problem, sample=2, findings=findings, **stored_keys) for problem in ("p0", "q")]
    before, after = analyze_records(records), analyze_records([*records, *extra])
    assert [(row.pass_rate, row.score) for row in after.llm_ranking] == [
        (row.pass_rate, row.score) for row in before.llm_ranking
    ]
    assert (after.problems[0], after.faults, after.families) == (before.problems[0], before.faults, before.families)
    assert after.caveats[0].endswith("left out of the pass rate and the score: 2 of 6 answers.")


def test_missing_value_is_imputed_as_worst_in_mean():
    records = [
        build_record(),
        build_record(sample=1, verdict="unreadable"),
        build_nonequivalent_record("b", optimality_gap=0.5),
    ]
    analysis = analyze_records(records)
    row = analysis.problems[0].means[0]
    means = dict(zip(analysis.scored.metrics, row.means, strict=True))
    assert (means["cons_recall"], means["optimality_gap"], means["obj_rmse"]) == (0.5, 0.25, None)
    assert set(row.value_counts) == {1}


def test_infeasible_answer_has_infeasible_state_and_zero_gap_score():
    record = build_record(verdict="different", metrics={"optimality_gap": None}, status="infeasible")
    (row,) = analyze_records([record]).llm_ranking
    assert (row.state_counts, row.score.mean, row.incomplete_count) == ({"no optimum": 1}, pytest.approx(6 / 7), 1)


def test_undefined_metric_does_not_lower_equivalent_score():
    assert compute_scores([build_record(metrics={"cons_precision": None, "cons_rmse": None})]) == {"a": 1}


def test_radar_and_heatmap_match_study_definitions():
    records = [
        build_nonequivalent_record("a", "basic", obj_rmse=0, latency_s=1, output_tokens=30),
        build_nonequivalent_record("a", "cot", obj_rmse=2, latency_s=1, output_tokens=30),
        build_nonequivalent_record("b", "basic", obj_rmse=2, latency_s=2, output_tokens=10),
        build_nonequivalent_record("b", "cot", obj_rmse=2, latency_s=2, output_tokens=10),
        build_nonequivalent_record("c", "basic", obj_rmse=2, latency_s=5, output_tokens=20),
        build_nonequivalent_record("c", "cot", obj_rmse=8, latency_s=5, output_tokens=20),
    ]
    radar = compute_radar(records)
    actual = {llm: (axes["obj_rmse"], axes["efficiency"], axes["cons_recall"]) for llm, axes in radar.items()}
    assert actual == {"a": (1, 0.5, 1), "b": (0.75, 0.875, 1), "c": (0, 0.25, 1)}
    (problem,) = analyze_records(records).problems
    efficiency = 0.5 + 0.875 + 0.25
    expected = {"basic": (18 + 2.5 + efficiency) / 24, "cot": (18 + 1.5 + efficiency) / 24}
    assert {cell.prompt: cell.value for cell in problem.heatmap} == pytest.approx(expected, abs=1e-4)
    best_names = {title: entry.names for title, entry in problem.best.items()}
    assert best_names == {"llm": [["a"]], "prompt": [["basic"]], "pair": [["a", "basic"]]}


def test_radar_is_not_normalized_for_single_llm():
    axes = compute_radar([build_nonequivalent_record("a", cons_recall=0.4, latency_s=3)])["a"]
    assert (axes["cons_recall"], axes["efficiency"]) == (0.4, None)


def test_unreadable_answer_gets_no_efficiency_score():
    records = [build_record(llm=llm, metrics={"latency_s": latency}) for llm, latency in (("a", 5), ("b", 9))]
    records.append(build_record(llm="c", verdict="unreadable", metrics={"latency_s": 1}))
    assert set(compute_radar(records)["c"].values()) == {0}


def test_fault_and_optimum_counts_have_denominators():
    findings = [{"kind": kind, "component": "cap", "message": "m"} for kind in ("missing", "altered")]
    records = [
        build_record(components=["cap", "link"]),
        build_record(verdict="different", sample=1, findings=findings),
        build_record(verdict="different", metrics={"optimality_gap": 0.1}, sample=2, findings=findings[:1]),
        build_record(sample=3, verdict="unreadable"),
        build_record(sample=4, verdict=None),
    ]
    analysis = analyze_records(records)
    family_counts = {family.component: family.counts_by_llm["a"] for family in analysis.families}
    assert family_counts == {"cap": (2, 1, 4), "link": (0, 1, 4)}
    assert [(fault.kind, fault.answer_count) for fault in analysis.faults] == [("missing", 2), ("altered", 1)]
    assert [(row.answer_count, row.correct_optimum_count, row.wrong_model_count) for row in analysis.optima] == [
        (5, 2, 1)
    ]


def test_harmless_findings_are_not_faults():
    rows = "Subject To\n c: 10 x1 + 20 x2 + 30 x3 <= 50\n d: x1 + x2 + x3 <= 9\nBinary\n x1 x2 x3\nEnd"
    result = score(load_case_spec("knapsack"), f"Maximize\n obj: 6 x1 + 10 x2 + 12 x3\n{rows}")
    assert {finding.kind for finding in result.findings} == {"objective", "redundant"}
    assert Record("p", "a", "basic", result=result).get_faults() == []


@pytest.mark.parametrize(
    ("test_outcome", "gate_outcome", "status"),
    [
        ("passed", "passed", "Passed"),
        ("xfailed", "passed", "Passed"),
        ("passed", "failed", "Failed"),
        ("failed", "passed", "Failed"),
        ("passed", "error", "Error"),
        ("error", "passed", "Error"),
    ],
)
def test_headline_is_worst_of_tests_and_gates(test_outcome, gate_outcome, status):
    records = [build_record(verdict="different", test_outcome=test_outcome)]
    assert analyze_records(records, [Gate("baseline", Outcome(gate_outcome), "")]).headline.status == status
