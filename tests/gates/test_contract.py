import pytest

from pytest_optfidelity.config.terms import Terms, Threshold
from pytest_optfidelity.gates.contract import Contract
from pytest_optfidelity.gates.suite import evaluate_suite_gate
from tests.support.record_builders import build_record, build_run

METRICS = {"cons_recall": 0.8, "optimality_gap": 1e-15, "obj_rmse": None, "latency_s": 3.0}
MET_THRESHOLDS = {"cons_recall": {"min": 0.8}, "optimality_gap": {"max": 0}}


@pytest.mark.parametrize(
    ("terms", "verdict", "stored_keys", "violation"),
    [
        ({}, "equivalent", {}, ""),
        ({}, "undecided", {}, "the verdict is undecided, expected equivalent"),
        ({}, "undecided", {"undecided_cause": "no_reference"}, ""),
        ({}, "equivalent", {"truncated": True}, "the token limit"),
        ({"thresholds": MET_THRESHOLDS}, "different", {}, "expected equivalent"),
        ({"thresholds": MET_THRESHOLDS, "verdict": "any"}, "different", {}, ""),
        ({"thresholds": {"cons_recall": {"min": 1}}}, "equivalent", {}, "cons_recall is 0.8, below the minimum of 1"),
        ({"thresholds": {"obj_rmse": {"max": 9}}}, "equivalent", {}, "obj_rmse is undefined"),
        ({"thresholds": {"latency_s": {"max": 2}}}, "equivalent", {}, "latency_s is 3, above the maximum of 2"),
        ({"thresholds": {"latency_s": {"max": 9}}}, "unreadable", {}, "expected equivalent"),
        ({"verdict": "proved"}, "equivalent", {"proved": True}, ""),
        ({"verdict": "proved"}, "equivalent", {"proved": False}, "not proved"),
        ({"verdict": "proved"}, "different", {"proved": True}, "expected equivalent"),
        ({"verdict": "hidden_instances"}, "equivalent", {}, ""),
        ({"verdict": "hidden_instances"}, "equivalent", {"instances_judged": 1}, "has the data inlined"),
        ({"verdict": "keeps_optimum"}, "different", {"keeps_optimum": True}, ""),
        ({"verdict": "keeps_optimum"}, "different", {}, "keep the optimum"),
        ({"verdict": "any"}, "unreadable", {}, ""),
    ],
)
def test_contract_reports_each_violation(terms, verdict, stored_keys, violation):
    record = build_record(verdict=verdict, metrics=METRICS, **stored_keys)
    checked = Contract.from_layers([Terms(**terms)]).check_record(record)
    assert [violation in message for message in checked.broken] == [True] * bool(violation)
    assert checked.accepted == (not violation)


@pytest.mark.parametrize(
    ("terms", "outcome"),
    [
        ({}, "default_verdict_unmet"),
        ({"pass_rate": 0.6}, "met"),
        ({"pass_rate": 0.61}, "broken"),
        ({"verdict": "equivalent"}, "broken"),
        ({"thresholds": {"latency_s": {"max": 9}}}, "default_verdict_unmet"),
        ({"thresholds": {"latency_s": {"max": 2}}}, "broken"),
    ],
)
def test_contract_outcome_depends_on_pass_rate(terms, outcome):
    contract = Contract.from_layers([Terms(**terms)])
    assert contract.evaluate_samples(list(map(contract.check_record, build_run([3], metrics=METRICS)))) == outcome


@pytest.mark.parametrize(
    ("metric", "stored_keys", "outcome", "message"),
    [
        ("cons_recall", {"verdict": "different", "metrics": METRICS}, "passed", "is 0.8"),
        ("cons_recall", {"verdict": "unreadable"}, "failed", "is 0.4, below"),
        ("cons_recall", {"verdict": "unreadable", "prompt": "cot"}, "failed", "a::cot: mean_cons_recall is 0,"),
        ("cons_recall", {"verdict": "undecided"}, "error", "1 of 2 answers for which the verdict is undecided"),
        ("latency_s", {"verdict": "different"}, "failed", "undefined for 1 of 2"),
        ("latency_s", {"status": "limit"}, "error", "the time limit was reached"),
        ("pass_rate", {"verdict": "different"}, "failed", "pass_rate is 0.5"),
        ("pass_rate", {"verdict": "undecided", "undecided_cause": "time_limit"}, "error", "the time limit was reached"),
        ("pass_rate", {"verdict": None}, "error", "1 of 2 answers could not be judged"),
        ("pass_rate", {"run_stopped": True}, "error", "the run stopped"),
    ],
)
def test_suite_gate_accounts_for_every_answer(metric, stored_keys, outcome, message):
    gate = evaluate_suite_gate(metric, Threshold(min=0.7), [build_record(metrics=METRICS), build_record(**stored_keys)])
    assert gate.outcome == outcome
    assert message in gate.message


@pytest.mark.parametrize(("minimum", "outcome"), [(0.6, "passed"), (0.7, "error"), (0.9, "failed")])
def test_suite_gate_errors_only_if_outcome_depends_on_undecided_answers(minimum, outcome):
    records = [*build_run([3], 4), build_record(verdict="undecided")]
    assert evaluate_suite_gate("pass_rate", Threshold(min=minimum), records).outcome == outcome
