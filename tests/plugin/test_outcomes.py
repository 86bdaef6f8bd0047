import pytest

from tests.support.openai_server import KEY, build_completion, build_error_response
from tests.support.project import read_example_answer


def test_failure_lists_violations_before_findings(project):
    project.write_settings("[tool.optfidelity.thresholds]\noptimality_gap.max = 0.5\ncons_rmse.max = 0")
    project.add_spec("knapsack", "thresholds:\n  optimality_gap: {max: 0.01}\n")
    project.add_spec("diet")
    result = project.run_pytest("--llm=answers:wrong")
    result.assert_outcomes(failed=2)
    result.stdout.fnmatch_lines(
        [
            "*_ knapsack, answers:wrong, basic _*",
            "optimality_gap is 0.272727, above the maximum of 0.01",
            "cons_rmse is *, above the maximum of 0",
            "verdict: different*",
            "altered ?capacity?*",
            "    reference, line *| sum(weight*<= capacity",
            "    answer, line *| *",
        ]
    )
    result.stdout.no_fnmatch_line("*.py:*")


def test_outage_is_error_despite_xfail(project, server):
    project.write_settings('[[tool.optfidelity.xfail]]\nproblem = "knap*"')
    wrong = read_example_answer("wrong", "knapsack")
    server.reply = lambda request: build_error_response(500, f"Down {KEY}") if len(request["messages"]) > 3 else wrong
    result = project.run_pytest("--llm=gpt-5", "--prompt=basic,modular", "--showlocals", "--junitxml=junit.xml")
    result.assert_outcomes(xfailed=1, errors=1)
    assert result.ret == pytest.ExitCode.TESTS_FAILED
    result.stdout.fnmatch_lines(["not judged: the request to * failed: *Down*"])
    result.stdout.no_fnmatch_line("*.py:*")
    basic, modular = project.read_records()
    assert (basic["outcome"], modular["outcome"]) == ("xfailed", "error")
    assert (modular["verdict"], modular["answer"], len(modular["calls"])) == (None, None, 2)
    assert not [path for path in project.root.rglob("*") if path.is_file() and KEY.encode() in path.read_bytes()]


@pytest.mark.parametrize(("strict", "outcome"), [("false", "xpassed"), ("true", "failed")])
def test_unexpected_pass_outcome_depends_on_strict(project, strict, outcome):
    project.write_settings(f'[[tool.optfidelity.xfail]]\nprompt = "basic"\nstrict = {strict}')
    project.run_pytest("--llm=answers:right").assert_outcomes(**{outcome: 1})
    assert project.read_records()[0]["outcome"] == outcome


def test_fatal_error_stops_run(project, server):
    server.lists_models = False
    result = project.run_pytest("--llm=gpt-55", "--prompt=all", "--fidelity-concurrency=2")
    result.assert_outcomes(errors=1)
    assert result.ret == pytest.ExitCode.INTERRUPTED
    assert "model `gpt-55` was not found" in project.read_records()[0]["error"]
    assert len(server.requests) <= 2


def test_truncated_answer_is_reported(project, server):
    server.reply = lambda request: build_completion("Maximize $\\sum_i v_i \x1b[2J", "length")
    result = project.run_pytest("--llm=gpt-4o")
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["the token limit truncated the answer*", "*truncated[*]*"])
    assert "\x1b" not in result.stdout.str()
    assert project.read_records()[0]["truncated"]


def test_judge_receives_options_and_template_part(project):
    math_and_code = read_example_answer("right", "knapsack") + "\n```python\nimport pulp\nraise SystemExit\n```\n"
    project.write_file("right/knapsack/cot.md", math_and_code)
    arguments = "--prompt=cot", "--fidelity-solver=gurobi", "--fidelity-time-limit=20", "--fidelity-unsafe-code"
    project.run_pytest("--llm=answers:right", *arguments).assert_outcomes(passed=1)
    assert project.read_records()[0]["judging"] == {
        "solver": "gurobi",
        "time_limit": 20,
        "unsafe_code": True,
        "part": "math",
    }


def test_xdist_records_equal_serial_records(project):
    project.add_spec("diet")
    project.write_settings('[[tool.optfidelity.xfail]]\nproblem = "diet"\nllm = "*wrong"')
    # There are no answers to `cot`.
    arguments = "--llm=answers:right,answers:wrong", "--prompt=basic,cot"
    project.run_pytest(*arguments).assert_outcomes(passed=2, failed=1, xfailed=1, errors=4)
    serial = project.read_records()
    (project.report / "results.jsonl").unlink()
    project.run_pytest(*arguments, "-n2").stdout.fnmatch_lines(["*expected failures*", "missing ?nutrient_max?*"])
    assert project.read_records() == serial


def test_crashed_xdist_worker_produces_error_record(project):
    project.write_file("conftest.py", "import os\ndef pytest_runtest_call():\n    os._exit(1)")
    assert project.run_pytest("--llm=answers:right", "-n1").ret == pytest.ExitCode.TESTS_FAILED
    (record,) = project.read_records()
    assert (record["problem"], record["llm"], record["outcome"]) == ("knapsack", "answers:right", "error")
    assert "crashed" in record["error"]


def test_interrupted_run_reports_finished_tests(project):
    project.write_file(
        "conftest.py", 'def pytest_runtest_call(item):\n    if "wrong" in item.nodeid:\n        raise KeyboardInterrupt'
    )
    assert project.run_pytest("--llm=answers:right,answers:wrong").ret == pytest.ExitCode.INTERRUPTED
    assert [record["outcome"] for record in project.read_records()] == ["passed"]
    assert "the run stopped" in (project.report / "summary.md").read_text("utf-8")


def test_code_answer_is_executed_and_judged(project, server):
    script = (
        "```python\nimport pulp\nm = pulp.LpProblem('knapsack', pulp.LpMaximize)\n"
        "x = [pulp.LpVariable(f'x_{i}', cat='Binary') for i in range(1, 4)]\n"
        "m += 60 * x[0] + 100 * x[1] + 120 * x[2]\nm += 10 * x[0] + 20 * x[1] + 30 * x[2] <= 50\nm.solve()\n```"
    )
    project.add_spec("knapsack")
    server.reply = lambda request: script
    project.run_pytest("--llm=gpt-5", "--prompt=code").assert_outcomes(passed=1)


def test_record_stores_closest_alternative(project):
    alternative = "alternatives:\n  few:\n    constraints: {few: 'sum(x[i] for i in I) <= 2'}\n"
    project.add_spec("knapsack", alternative)
    project.write_file(
        "right/knapsack/basic.1.md", read_example_answer("right", "knapsack") + "\nAlso $\\sum_{i \\in I} x_i \\le 2$."
    )
    project.run_pytest("--llm=answers:right", "--fidelity-samples=2").assert_outcomes(passed=1)
    actual = [(record["alternative"], record["components"]) for record in project.read_records()]
    assert actual == [(None, ["capacity"]), ("few", ["capacity", "few"])]
