import json
from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import binomtest, fisher_exact

from pytest_optfidelity import SpecError
from pytest_optfidelity.cli import main
from pytest_optfidelity.equivalence.result import HARMLESS_SUFFIX
from pytest_optfidelity.gates.baseline_file import read_baseline, write_baseline
from pytest_optfidelity.gates.proportion import (
    Proportion,
    compute_clustered_interval,
    compute_wilson_interval,
    estimate_pass_at_k,
)
from pytest_optfidelity.gates.regression import Stratum, detect_regression
from pytest_optfidelity.records.results_file import write_results
from pytest_optfidelity.reporting.gate_text import format_gate
from tests.support.cases import TESTS
from tests.support.record_builders import build_record, build_run, compare_runs

HIDDEN_FAULT = {"instance_verdicts": ["equivalent", "different", "different"]}


def add_answers(records, prefix):
    return [replace(record, answer=f"{prefix} {record.sample}") for record in records]


@pytest.mark.parametrize(
    ("before", "after", "sample_count", "outcome"),
    [
        ([5] * 30, [0] + [5] * 29, 5, "failed"),
        ([5] + [4, 3, 2] * 10, [0] + [4, 3, 2] * 10, 5, "failed"),
        ([5, 3, 2, 4, 1], [0, 5, 4, 5, 3], 5, "failed"),
        ([5] * 4, [0] * 4, 5, "failed"),
        ([2] * 4, [0] * 4, 2, "failed"),
        ([1] * 5, [0] * 5, 1, "failed"),
        ([5] * 30, [4] + [5] * 29, 5, "passed"),
        ([0] * 4, [5] * 4, 5, "error"),
        ([0] * 4, [0] * 4, 5, "error"),
        ([1] * 4, [0] * 4, 1, "error"),
        ([1] * 4, [1] * 4, 1, "error"),
        ([1, 1, 0, 0], [0] * 4, 2, "error"),
        ([1, 1, 0, 0], [1, 0, 0, 0], 5, "passed"),
    ],
)
def test_gate_outcome_depends_on_correct_answer_counts(before, after, sample_count, outcome):
    assert compare_runs(build_run(before, sample_count), build_run(after, sample_count)).outcome == outcome


def test_single_problem_p_value_equals_fisher_exact_test():
    gate = compare_runs(build_run([9], 10), build_run([3], 7))
    assert gate.comparison.p_value == pytest.approx(fisher_exact([[3, 4], [9, 1]], "less").pvalue)


@pytest.mark.parametrize(("after_rate", "minimum", "maximum"), [(0.8, 0, 0.05), (0.6, 0.9, 1)])
def test_false_positive_rate_and_power_meet_targets(after_rate, minimum, maximum):
    trials = np.random.default_rng(0).binomial(5, [0.8, after_rate], (400, 30, 2)).tolist()
    groups = ({"all": [Stratum(Proportion(old, 5), Proportion(new, 5)) for old, new in trial]} for trial in trials)
    assert minimum <= np.mean([detect_regression(group).is_regression for group in groups]) <= maximum


def test_disjoint_or_unjudged_runs_are_errors():
    run = build_run([5] * 9)
    assert "no test is in both runs" in compare_runs(run, build_run([5] * 9, prompt="cot")).message
    with_outage = [*run, build_record("p0", verdict=None, sample=5)]
    assert compare_runs(run, with_outage).outcome == compare_runs(with_outage, run).outcome == "error"


def test_improvement_in_one_prompt_does_not_mask_regression_in_another():
    before = build_run([4] * 10) + build_run([1] * 10, prompt="cot")
    after = build_run([1] * 10) + build_run([4] * 10, prompt="cot")
    assert compare_runs(before, after).message.endswith("the decrease is significant for a::basic")


def test_replayed_prompts_do_not_mask_regression():
    replayed = [record for name in "abcdefgh" for record in build_run([3] * 10, prompt=name, calls=[{"text": name}])]
    assert compare_runs(build_run([4] * 10) + replayed, build_run([3] * 10) + replayed).outcome == "failed"


def test_replayed_problems_do_not_mask_regression():
    replayed = build_run([3] * 30, calls=[{"text": "same"}])[20:]
    assert compare_runs(build_run([3] * 4) + replayed, build_run([0] * 4) + replayed).outcome == "failed"


def test_visible_only_answers_are_not_an_improvement():
    gate = compare_runs(build_run([0] * 6, **HIDDEN_FAULT), build_run([5] * 6, instances_judged=1))
    assert (gate.outcome, gate.comparison.better, gate.comparison.before) == ("passed", (), (30, 30))
    assert gate.comparison.notes == ("Answers that were judged on the shown instance only went from 0 to 30.",)


def test_visible_only_answers_are_not_an_improvement_under_keeps_optimum():
    before = build_run([0] * 6, instances_kept=[True, False, False])
    after = build_run([0] * 6, instances_judged=1, keeps_optimum=True, required=["keeps_optimum"])
    assert compare_runs(before, after).comparison.better == ()


def test_switch_to_visible_only_answers_is_regression():
    gate = compare_runs(build_run([5] * 3), build_run([5] * 3, instances_judged=1))
    assert gate.message.startswith(
        "regression: answers that are correct on every instance went from 15 of 15 to 0 of 15"
    )


def test_visible_only_answer_does_not_mask_hidden_instance_regression():
    after = build_run([0] * 3, 4, **HIDDEN_FAULT)
    after += [build_record(f"p{index}", sample=4, instances_judged=1) for index in range(3)]
    assert "went from 15 of 15 to 0 of 15" in compare_runs(build_run([5] * 3), after).message


def test_new_hidden_instance_is_not_a_regression():
    after = build_run([0] * 3, instances=4, instances_judged=4, instance_verdicts=["equivalent"] * 3 + ["different"])
    assert compare_runs(build_run([5] * 3), after).outcome == "passed"


@pytest.mark.parametrize(
    ("stored_keys", "cause"),
    [
        ({"undecided_cause": "time_limit", "judging": {"time_limit": 10}}, "the time limit of 10 s was reached"),
        ({"reason": "a solve reached its time limit"}, "the time limit was reached"),
        ({"undecided_cause": "unsupported"}, "the verdict is undecided (unsupported)"),
        ({"other_verdict": "unreadable", "truncated": True}, "the token limit was reached"),
    ],
)
def test_inconclusive_answers_are_an_error_and_not_a_regression(stored_keys, cause):
    gate = compare_runs(build_run([5] * 4), build_run([0] * 4, **{"other_verdict": "undecided"} | stored_keys))
    assert gate.outcome == "error"
    assert cause in gate.message
    assert "worse" not in format_gate(gate)


def test_few_undecided_answers_are_excluded_from_counts():
    gate = compare_runs(build_run([5] * 9), build_run([4] + [5] * 8, other_verdict="undecided"))
    assert (gate.outcome, gate.comparison.after, gate.comparison.worse) == ("passed", (44, 44), ())


def test_undecided_answers_do_not_mask_regression():
    after = build_run([0] * 9, 4) + [build_record(f"p{index}", verdict="undecided", sample=4) for index in range(9)]
    assert compare_runs(build_run([5] * 9), after).outcome == "failed"


@pytest.mark.parametrize(("correct_counts", "outcome"), [([4] + [5] * 8, "passed"), ([0] + [5] * 8, "error")])
def test_changed_verdict_of_unchanged_answer_is_not_a_regression(correct_counts, outcome):
    gate = compare_runs(add_answers(build_run([5] * 9), "old"), add_answers(build_run(correct_counts), "old"))
    assert (gate.outcome, gate.comparison.worse) == (outcome, ())
    assert f"verdict changed for {5 - correct_counts[0]} unchanged answers" in format_gate(gate)


def test_improved_judge_does_not_mask_regression():
    before = add_answers(build_run([3] * 4 + [0] * 4), "old")
    after = add_answers(build_run([0] * 4 + [5] * 4), "old")
    after[:20] = add_answers(after[:20], "new")
    assert compare_runs(before, after).outcome == "failed"


def test_partial_run_is_an_error():
    baseline = build_run([5] * 3)
    assert compare_runs(baseline, build_run([5], run_stopped=True)).outcome == "error"
    assert (
        "missing from this run: p1::a::basic, p2"
        in compare_runs(baseline, build_run([5]), require_all_problems=True).message
    )
    assert "missing from this run: p1::a::basic, p2" in compare_runs(baseline, build_run([5], rerun=True)).message


def test_gate_text_lists_changes():
    rescaled = {"kind": "objective", "component": "objective", "message": f"doubled, {HARMLESS_SUFFIX}"}

    def build_findings(component):
        return [{"kind": "missing", "component": component, "message": "", "instance": 1}, rescaled]

    before = build_run([5, 1, 5], spec_hash="a", findings=build_findings("demand"))
    after = build_run([0, 5], spec_hash="b", findings=build_findings("capacity"))
    after.append(build_record("p1", verdict="unreadable", sample=5, spec_hash="b"))
    assert format_gate(compare_runs(before, after)).splitlines() == [
        "regression: correct answers went from 6 of 10 to 5 of 11; p0 collapsed",
        "problems that got worse (correct answers):",
        "    p0::a::basic: 5 of 5 -> 0 of 5 (collapsed)",
        "components that got worse (answers with a fault in it):",
        "    p0::a::basic [capacity]: 0 of 5 -> 5 of 5",
        "problems that got better (correct answers):",
        "    p1::a::basic: 1 of 5 -> 5 of 6",
        "components that got better (answers with a fault in it):",
        "    p1::a::basic [demand]: 4 of 5 -> 0 of 5",
        "note: The spec has changed since the baseline: p0, p1.",
        "note: Only in the baseline, so not compared: p2::a::basic.",
        "note: Unreadable answers, which count as incorrect, went from 0 to 1.",
    ]


@pytest.mark.parametrize("name", ["results.jsonl", "project/baseline.jsonl"])
def test_version_1_baseline_converts_to_small_sorted_file(tmp_path, name):
    source, path = TESTS / "stored/v1" / name, tmp_path / "baseline.jsonl"
    entries = read_baseline(source)
    write_baseline(path, entries)
    content = path.read_bytes()
    assert {key: entry.samples for key, entry in read_baseline(path).items()} == {
        key: entry.samples for key, entry in entries.items()
    }
    assert len(content) <= source.stat().st_size / 10
    write_baseline(path, dict(reversed(entries.items())))
    assert path.read_bytes() == content


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("<<<<<<< HEAD", "invalid record"),
        ('{"version":3,"samples":[]}', "upgrade"),
        ('{"version":2,"problem":"p","llm":"a","prompt":"b","samples":[{"verdict":"ok"}]}', "samples.0.verdict"),
    ],
)
def test_invalid_baseline_line_is_reported(tmp_path, text, message):
    (tmp_path / "baseline").write_text(text)
    with pytest.raises(SpecError, match=f"baseline:1: .*{message}"):
        read_baseline(tmp_path / "baseline")


def test_compare_and_merge_return_expected_exit_status(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write_results(tmp_path / "good", build_run([5] * 4))
    write_results(tmp_path / "bad", build_run([1] * 4))
    write_results(tmp_path / "cot", build_run([1] * 4, prompt="cot"))
    expected_statuses = {
        "compare good good": 0,
        "compare bad good": 0,
        "compare good bad": 1,
        "compare good cot": 2,
        "compare good": 2,
        "merge good bad --out both": 2,
        "merge good cot good --out both": 0,
        "compare good both": 1,
        "compare both --prompts basic cot": 1,
        "compare both --prompts cot basic": 0,
        "compare both --prompts cot pot": 2,
    }
    assert {command: main(command.split()) for command in expected_statuses} == expected_statuses
    capsys.readouterr()
    main(["compare", "good", "bad", "--json"])
    assert json.loads(capsys.readouterr().out)["comparison"]["after"] == [4, 20]


def test_intervals_and_pass_at_k_match_reference_values():
    for count, total in (0, 5), (4, 5), (120, 150):
        expected = tuple(binomtest(count, total).proportion_ci(method="wilson"))
        assert compute_wilson_interval(count, total) == pytest.approx(expected)
    # A problem whose answers all agree counts as one observation.
    clusters = [Proportion(50, 50)] * 8 + [Proportion(0, 50)] * 2
    assert compute_clustered_interval(clusters) == pytest.approx(compute_wilson_interval(8, 10))
    assert compute_clustered_interval([Proportion(4, 5)] * 100) == pytest.approx(compute_wilson_interval(400, 500))
    lower_bounds = [compute_clustered_interval([Proportion(5, 5)] * 3 + [Proportion(n, 5)])[0] for n in (5, 4, 0)]
    assert lower_bounds[0] > lower_bounds[1] > lower_bounds[2]
    assert [estimate_pass_at_k(k, Proportion(2, 5)) for k in (1, 2, 4)] == pytest.approx([0.4, 0.7, 1])
