import shutil
from itertools import cycle
from xml.etree import ElementTree

import pytest

from tests.support.openai_server import build_error_response
from tests.support.project import STUDY_PROBLEMS, get_problem_name, read_example_answer

RIGHT, WRONG = read_example_answer("right", "knapsack"), read_example_answer("wrong", "knapsack")
BASELINE_ARGUMENTS = "--llm=gpt-5", "--fidelity-samples=5", "--fidelity-baseline=base.jsonl", "--junitxml=junit.xml"


def read_junit_gates(project):
    cases = ElementTree.parse(project.root / "junit.xml").iter("testcase")
    return {case.get("name"): [child.tag for child in case] for case in cases if case.get("classname") == "optfidelity"}


def test_regression_fails_gate_and_preserves_baseline(project, server):
    for problem in STUDY_PROBLEMS:
        project.add_spec(problem)

    def generate_reply(request):
        is_degraded = get_problem_name(request) == "diet" and "Be quick" in request["messages"][0]["content"]
        return read_example_answer(
            "wrong" if is_degraded or get_problem_name(request) == "knapsack" else "right", get_problem_name(request)
        )

    server.reply = generate_reply
    assert project.run_pytest(*BASELINE_ARGUMENTS).ret == pytest.ExitCode.USAGE_ERROR
    assert project.run_pytest(*BASELINE_ARGUMENTS, "--fidelity-update-baseline").ret == 0
    baseline = (project.root / "base.jsonl").read_bytes()

    result = project.run_pytest(*BASELINE_ARGUMENTS)
    result.assert_outcomes(passed=4, xfailed=1)
    assert (result.ret, read_junit_gates(project), len(server.requests)) == (0, {"baseline": []}, 20)

    project.write_file("prompt_templates/basic.j2", "{{ problem }}\nBe quick.")
    for workers in "-n0", "-n2":
        result = project.run_pytest(*BASELINE_ARGUMENTS, workers)
        result.assert_outcomes(passed=2, xfailed=2, failed=1)
        assert (result.ret, read_junit_gates(project)) == (1, {"baseline": ["failure"]})
        result.stdout.fnmatch_lines(
            [
                "*diet::gpt-5::basic: 5 of 5 -> 0 of 5 (collapsed)",
                "*?nutrient_max?: 0 of 5 -> 5 of 5",
                "FAILED *baseline*",
            ]
        )
        result.stdout.fnmatch_lines(["*_ diet, gpt-5, basic _*", "0 of 5 samples passed", "missing ?nutrient_max?*"])
        result.stdout.no_fnmatch_line("*_ knapsack, gpt-5, basic _*")
    assert (project.root / "base.jsonl").read_bytes() == baseline


def test_last_failed_rerun_is_gate_error(project, server):
    project.copy_knapsack(3)
    server.reply = lambda request: RIGHT
    project.run_pytest(*BASELINE_ARGUMENTS, "--fidelity-update-baseline")
    project.write_file("prompt_templates/basic.j2", "{{ problem }}")
    server.reply = lambda request: build_error_response(400, "No") if get_problem_name(request) == "k0" else WRONG
    project.run_pytest(*BASELINE_ARGUMENTS)
    server.reply = lambda request: RIGHT
    assert (project.run_pytest(*BASELINE_ARGUMENTS, "--lf").ret, read_junit_gates(project)) == (
        1,
        {"baseline": ["error"]},
    )


@pytest.mark.parametrize("arguments", [["--prompt=cot"], ["--fidelity-samples=1"], ["-k", "nothing"]])
def test_gate_without_statistical_power_is_error(project, server, arguments):
    server.reply = lambda request: RIGHT
    project.run_pytest(*BASELINE_ARGUMENTS, "--fidelity-update-baseline")
    assert (project.run_pytest(*BASELINE_ARGUMENTS, *arguments).ret, read_junit_gates(project)) == (
        1,
        {"baseline": ["error"]},
    )


def test_outage_is_gate_error_and_preserves_baseline(project, server):
    server.reply = lambda request: RIGHT
    project.run_pytest(*BASELINE_ARGUMENTS, "--fidelity-update-baseline")
    baseline = (project.root / "base.jsonl").read_bytes()
    server.reply = lambda request: build_error_response(503, "Down")
    for extra_arguments in [], ["--fidelity-update-baseline"], ["-x"]:
        project.run_pytest(*BASELINE_ARGUMENTS, "--fidelity-refresh", *extra_arguments).assert_outcomes(errors=2)
    assert (project.root / "base.jsonl").read_bytes() == baseline


def test_report_does_not_overwrite_baseline(project):
    project.run_pytest("--llm=answers:right")
    result = project.run_pytest("--llm=answers:wrong", "--fidelity-baseline=fidelity-report/results.jsonl")
    result.stderr.fnmatch_lines(["*the report would overwrite the baseline*"])
    assert project.read_records()[0]["llm"] == "answers:right"


@pytest.mark.parametrize(("minimum", "status", "tags"), [(0.5, 0, []), (0.6, 1, ["failure"])])
def test_suite_gate_is_reported_as_test(project, minimum, status, tags):
    project.add_spec("diet")
    shutil.copy(project.root / "wrong/diet/basic.md", project.root / "right/diet/basic.md")
    project.write_settings(f"suite.pass_rate.min = {minimum}\nsuite.cons_recall.min = 0.8")
    assert project.run_pytest("--llm=answers:right", "--junitxml=junit.xml").ret == status
    assert read_junit_gates(project) == {"pass_rate": tags, "mean_cons_recall": []}


def test_overrides_take_precedence_over_project_and_spec(project):
    project.add_spec("diet", "verdict: any\n")
    project.add_spec("aircraft_landing", "xfail: too hard for now\n")
    project.add_spec("aircraft_assignment", "verdict: any\n")
    project.write_settings(
        """verdict = "proved"
overrides = [
    { difficulty = "easy", llm = "answers:*", verdict = "any" },
    { problem = "*assignment", tag = "study", verdict = "equivalent" },
    { llm = "other", verdict = "any" },
]"""
    )
    project.run_pytest("--llm=answers:wrong")
    assert {record["problem"]: record["outcome"] for record in project.read_records()} == {
        "aircraft_assignment": "failed",
        "aircraft_landing": "xfailed",
        "diet": "passed",
        "knapsack": "passed",
    }


def test_samples_are_separate_requests_with_pass_rate(project, server):
    answers = cycle([RIGHT, WRONG, RIGHT, WRONG, RIGHT])
    server.reply = lambda request: next(answers)
    result = project.run_pytest("--llm=gpt-5", "--fidelity-samples=5")
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(
        [
            "3 of 5 samples passed, and 100% must",
            "sample ?, ?: the verdict is different*",
            "basic: pass rate 60% (3 of 5; 95% interval 23% to 88%), pass@2 90%, pass@5 100%",
        ]
    )
    project.write_settings("pass_rate = 0.6")
    project.run_pytest("--llm=gpt-5", "--fidelity-samples=5").assert_outcomes(passed=1)
    records = project.read_records()
    assert [record["sample"] for record in records] == [0, 1, 2, 3, 4]
    assert sorted(record["outcome"] for record in records) == ["failed"] * 2 + ["passed"] * 3
    assert len(server.requests) == 5


def test_missing_answer_file_is_counted_as_error(project):
    project.write_file("right/knapsack/basic.1.md", WRONG)
    project.write_settings("pass_rate = 0.1")
    result = project.run_pytest("--llm=answers:right", "--fidelity-samples=3")
    result.assert_outcomes(errors=1)
    result.stdout.fnmatch_lines(["not judged (1 of 3 samples): *basic.2.md*", "basic: pass rate 33% (1 of 3;*"])


@pytest.mark.parametrize(
    ("majority", "minority", "verdict"), [(RIGHT, WRONG, "equivalent"), (WRONG, RIGHT, "different")]
)
def test_vote_selects_majority_model(project, server, majority, minority, verdict):
    answers = iter([minority, "No idea.", majority, "No idea.", majority.replace("x_", "y_")])
    server.reply = lambda request: next(answers)
    project.run_pytest("--llm=gpt-5", "--prompt=vote")
    (record,) = project.read_records()
    assert (record["verdict"], record["answer"]) == (verdict, majority)
    assert record["vote"] == {"drawn": 5, "agreeing": 2, "kept": 2}
    assert record["metrics"]["input_tokens"] == 500
