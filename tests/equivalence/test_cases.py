import pytest

from pytest_optfidelity import score
from tests.support.cases import format_case_id, get_finding_keys, load_case_spec, read_expected_cases

CASES = read_expected_cases("cases")


def make_approx_matcher(value):
    return None if value is None else pytest.approx(value, abs=1e-5)


@pytest.mark.parametrize("case", CASES, ids=format_case_id)
def test_case_has_expected_verdict_optimum_metrics_and_findings(case):
    result = score(load_case_spec(case["spec"]), case["answer"].read_text("utf-8"))
    assert result.verdict == case["verdict"]
    assert result.objective_value == make_approx_matcher(case["objective_value"])
    for name, value in case["metrics"].items():
        assert result.metrics[name] > 0 if value == ">0" else result.metrics[name] == make_approx_matcher(value), name
    assert {(item["kind"], item["component"]) for item in case["findings"]} <= get_finding_keys(result)


@pytest.mark.parametrize("case", [case for case in CASES if case["kind"] != "code"], ids=format_case_id)
def test_gurobi_verdict_matches_default_solver(case):
    result = score(load_case_spec(case["spec"]), case["answer"].read_text("utf-8"), solver="gurobi")
    assert (result.verdict, result.objective_value) == (case["verdict"], make_approx_matcher(case["objective_value"]))


@pytest.mark.parametrize("case", read_expected_cases("corpus"), ids=format_case_id)
def test_corpus_answer_has_expected_verdict(case):
    result = score(load_case_spec(case["spec"]), case["answer"].read_text("utf-8"))
    assert result.verdict == case["verdict"], result.reason
