"""Configurations in which a run must not report a false pass or lose data. pytest runs as a subprocess."""

import json
import shutil
import subprocess
import sys
import threading

import pytest

from pytest_optfidelity.cli import main
from tests.support.project import get_problem_name, read_example_answer

RIGHT, WRONG = read_example_answer("right", "knapsack"), read_example_answer("wrong", "knapsack")
NUMERIC = "maximize 60 x1 + 100 x2 + 120 x3\nsubject to\n10 x1 + 20 x2 + 30 x3 <= 50\nx1, x2, x3 in {0, 1}"
GATED = "--llm=answers:made", "--fidelity-samples=5", "--fidelity-baseline=base.jsonl"
# Makes every write under FULL_PATH fail with ENOSPC.
FULL_DISK_CONFTEST = """
import os, pathlib
original_open = pathlib.Path.open
def open_path(path, mode="r", *args, **kwargs):
    if "w" in mode and path.parent.is_relative_to(os.environ["FULL_PATH"]):
        path = pathlib.Path("/dev/full")
    return original_open(path, mode, *args, **kwargs)
pathlib.Path.open = open_path
"""
SLOW_RUNNER_CONFTEST = """
from pytest_optfidelity import api
from pytest_optfidelity.equivalence.result import Result, UndecidedCause, Verdict
api.score_with_model = lambda *_, **__: (Result(Verdict.UNDECIDED, undecided_cause=UndecidedCause.TIME_LIMIT), None)
"""


def write_answers(project, text, problem="knapsack", prompt="basic"):
    for suffix in "", ".1", ".2", ".3", ".4":
        project.write_file(f"made/{problem}/{prompt}{suffix}.md", text)


def record_baseline(project, text=RIGHT):
    write_answers(project, text)
    assert project.run_pytest(*GATED, "--fidelity-update-baseline").ret == 0


def run_compare(project):
    return main(["compare", str(project.root / "base.jsonl"), str(project.report)])


@pytest.mark.parametrize("change", ["new spec", "new prompt"])
def test_unpaired_test_is_checked_against_contract(project, change):
    record_baseline(project)
    if change == "new spec":
        project.add_spec("diet")
    problem, prompt = ("diet", "basic") if change == "new spec" else ("knapsack", "renamed")
    write_answers(project, read_example_answer("wrong", problem), problem, prompt)
    result = project.run_pytest(*GATED, f"--prompt=basic,{prompt}")
    result.assert_outcomes(passed=1, failed=2)
    result.stdout.fnmatch_lines([f"baseline failed: * do not meet their contract: {problem}::answers:made::{prompt}"])
    assert run_compare(project) == 1

    project.write_settings(f'xfail = [{{ problem = "{problem}", prompt = "{prompt}" }}]')
    assert project.run_pytest(*GATED, f"--prompt=basic,{prompt}").ret == run_compare(project) == 0


def test_baseline_without_correct_answer_is_error(project):
    record_baseline(project, WRONG)
    result = project.run_pytest(*GATED)
    result.assert_outcomes(xfailed=1, errors=1)
    result.stdout.fnmatch_lines(["baseline error: the baseline has no correct answer*"])
    assert run_compare(project) == 2


def test_switch_to_numeric_answers_fails_gate_and_is_counted(project):
    record_baseline(project)
    write_answers(project, NUMERIC)
    result = project.run_pytest(*GATED)
    result.assert_outcomes(passed=1, failed=1)
    result.stdout.fnmatch_lines(["baseline failed: * correct on every instance went from 5 of 5 to 0 of 5*"])
    assert run_compare(project) == 1

    result = project.run_pytest("--llm=answers:made")
    result.stdout.fnmatch_lines(["judged on the shown instance only: 1 of 1 answers"])
    assert "Judged on the shown instance only: 1 of 1" in (project.report / "summary.md").read_text("utf-8")


@pytest.mark.parametrize("setting", ['baseline = "base.jsonl"', "suite.cons_recall.min = 0.9"])
def test_gate_without_selected_spec_is_error(project, setting):
    project.write_file("base.jsonl", "")
    project.write_file("tests/test_ordinary.py", "def test_ordinary():\n    pass\n")
    project.write_settings(f'llm = "answers:right"\n{setting}')
    result = project.run_pytest("tests", "--llm=answers:right")
    result.assert_outcomes(passed=1, errors=1)
    result.stdout.fnmatch_lines(["*no spec is selected*"])
    project.run_pytest("tests/test_ordinary.py").assert_outcomes(passed=1)


@pytest.mark.parametrize("directory", ["problem_specs", "build/specs"])
def test_pytest_and_check_find_same_specs(project, capsys, directory):
    text = (project.root / "problem_specs/knapsack.yaml").read_text("utf-8")
    shutil.rmtree(project.root / "problem_specs")
    project.write_file("pyproject.toml", f'[tool.pytest.ini_options]\n[tool.optfidelity]\nspecs = "{directory}"')
    names = ["dist/a.yaml", "build/deep/b.yml", "venv/c.yaml", "d.YAML"]
    for name in *names, ".ipynb_checkpoints/e.yaml", "env/f.yaml", "env/pyvenv.cfg":
        project.write_file(f"{directory}/{name}", text)
    project.write_file(f"{directory}/build/test_generated.py", "def test_generated():\n    pass\n")
    expected = {f"{directory}/{name}" for name in names}

    def collect_paths(*arguments):
        result = project.run_pytest("--llm=answers:right", "--collect-only", "-q", *arguments)
        return {line.partition("::")[0] for line in result.outlines if "::" in line}

    assert collect_paths() == expected
    assert collect_paths(f"--ignore={directory}/dist") == expected - {f"{directory}/dist/a.yaml"}
    capsys.readouterr()
    main(["check", "--json"])
    assert {report["path"] for report in json.loads(capsys.readouterr().out)} == expected


@pytest.mark.parametrize(
    ("setting", "status"),
    [
        ("thresholds.cons_recall.min = 0.5", 1),
        ("suite.cons_recall.min = 0.5", 1),
        ("suite.pass_rate.max = 1", 1),
        ('thresholds.cons_recall.min = 0.5\nverdict = "any"', 0),
    ],
)
def test_metric_threshold_adds_to_default_verdict(project, setting, status):
    write_answers(project, RIGHT.replace("Maximize", "Minimize"))
    project.write_settings(setting)
    assert project.run_pytest("--llm=answers:made").ret == status


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ('xfail = [{ problem = "knapsak" }]', "*xfail.0: problem = `knapsak` matches no spec*"),
        ('overrides = [{ prompt = "cto", verdict = "any" }]', "*overrides.0: prompt = `cto` matches no prompt*"),
        ('overrides = [{ tag = "hard*", pass_rate = 1 }]', "*overrides.0: tag = `hard[*]` matches no spec*"),
    ],
)
def test_unmatched_selector_is_usage_error(project, setting, message):
    project.write_settings(setting)
    result = project.run_pytest("--llm=answers:right")
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    result.stderr.fnmatch_lines([message])


def test_selector_may_match_unselected_spec_or_prompt(project):
    project.add_spec("diet")
    project.write_settings('xfail = [{ problem = "diet", tag = "study", prompt = "cot", llm = "other" }]')
    project.run_pytest("--llm=answers:right", "problem_specs/knapsack.yaml").assert_outcomes(passed=1)


def test_time_limit_is_error_and_not_regression(project):
    record_baseline(project)
    baseline = (project.root / "base.jsonl").read_bytes()
    project.write_file("conftest.py", SLOW_RUNNER_CONFTEST)
    for arguments in [*GATED, "--fidelity-update-baseline"], GATED[:2], GATED:
        result = project.run_pytest(*arguments, "--cache-clear")
        assert (result.ret, "failed" in result.parseoutcomes()) == (1, False)
        result.stdout.fnmatch_lines(["*the time limit of 10 s was reached (--fidelity-time-limit)*"])
        result.stdout.fnmatch_lines(["basic: pass rate undefined"])
        result.stdout.no_fnmatch_line("*regression:*")
    assert run_compare(project) == 2
    assert (project.root / "base.jsonl").read_bytes() == baseline


def test_changed_verdict_after_upgrade_is_not_regression(project):
    write_answers(project, WRONG)
    project.run_pytest(*GATED[:2])
    old_judge_keys = {"verdict": "equivalent", "accepted": True, "optfidelity_version": "0.0.1"}
    project.write_file(
        "base.jsonl", "\n".join(json.dumps(record | old_judge_keys) for record in project.read_records())
    )
    result = project.run_pytest(*GATED)
    result.assert_outcomes(xfailed=1, errors=1)
    result.stdout.fnmatch_lines(["baseline error: *not by the prompt: the verdict changed for 5 unchanged*"])


def test_concurrent_baseline_updates_are_merged(project, server):
    barrier = threading.Barrier(2, timeout=120)
    server.reply = lambda request: (barrier.wait(), RIGHT)[1]
    arguments = "--fidelity-baseline=base.jsonl", "--fidelity-update-baseline"
    processes = [project.start_pytest(f"--llm={llm}", *arguments) for llm in ("gpt-5", "gpt-4o")]
    for process in processes:
        process.communicate(timeout=120)
    assert [process.returncode for process in processes] == [0, 0]
    lines = (project.root / "base.jsonl").read_text("utf-8").splitlines()
    assert [json.loads(line)["llm"] for line in lines] == ["gpt-4o", "gpt-5"]
    assert not list(project.root.glob("*.lock"))


@pytest.mark.parametrize(
    ("directory", "message"),
    [
        ("fidelity-report", "report error: cannot write the report"),
        ("saved", "baseline error: cannot write the baseline"),
    ],
)
def test_full_disk_preserves_report_and_baseline(project, monkeypatch, directory, message):
    arguments = "--fidelity-baseline=saved/base.jsonl", "--fidelity-update-baseline"
    project.run_pytest("--llm=answers:right", *arguments)

    def read_files():
        return {path: path.read_bytes() for path in (project.root / directory).iterdir()}

    old_files = read_files()
    project.write_file("conftest.py", FULL_DISK_CONFTEST)
    monkeypatch.setenv("FULL_PATH", str(project.root / directory))
    result = project.run_pytest("--llm=answers:wrong", *arguments)
    result.assert_outcomes(passed=int(directory != "saved"), xfailed=1, errors=1)
    result.stdout.fnmatch_lines(["answers:wrong: 1 different", f"{message}*No space left on device"])
    assert "Traceback" not in result.stdout.str() + result.stderr.str()
    assert read_files() == old_files


@pytest.mark.parametrize(("spec_count", "workers"), [(1, "-n0"), (6, "-n0"), (1, "-n1")])
def test_full_disk_stops_requests_and_judges_billed_answer(project, server, monkeypatch, spec_count, workers):
    project.copy_knapsack(spec_count)
    project.write_file("conftest.py", FULL_DISK_CONFTEST)
    monkeypatch.setenv("FULL_PATH", str(project.root / "fidelity-cache"))
    server.reply = lambda request: RIGHT
    result = project.run_pytest("--llm=gpt-5", "--fidelity-concurrency=1", workers)
    assert result.ret != 0
    result.stdout.fnmatch_lines(["gpt-5: 1 equivalent*", "recording error: *No space left on device"])
    assert "Traceback" not in result.stdout.str() + result.stderr.str()
    assert list(map(get_problem_name, server.requests)) == ["k0"]


def test_log_commands_in_answer_are_escaped(project):
    commands = "##[error]a ##vso[task.complete]b ##teamcity[buildProblem]"
    write_answers(project, f"maximize x\nsubject to\n$$x <= {commands} @$$\n::error::c")
    project.write_file(
        "conftest.py",
        "def pytest_optfidelity_read(answer, prompt):\n    if prompt == 'cot':\n        raise ValueError(answer)",
    )
    write_answers(project, f"a\n  ::stop-commands::x\n{commands}", prompt="cot")
    result = project.run_pytest("--llm=answers:made", "--prompt=basic,cot", "-rA")
    shell_output = subprocess.run(
        [sys.executable, "-c", "from pytest_optfidelity.cli import main; main()", "read", "made/knapsack/basic.md"],
        capture_output=True,
        text=True,
        check=False,
    ).stderr
    assert "[error]a" in result.stdout.str()
    assert "[error]a" in shell_output
    lines = [*result.outlines, *shell_output.splitlines(), (project.report / "summary.md").read_text("utf-8")]
    assert [line for line in lines if line.lstrip().startswith("::") or any(map(line.count, commands.split()))] == []


@pytest.mark.parametrize("setting", ["suite.output_tokens.max = 1", "thresholds.output_tokens.max = 1"])
def test_compare_applies_thresholds_of_run(project, server, setting):
    server.reply = lambda request: RIGHT
    arguments = "--llm=gpt-4o", *GATED[1:]
    project.run_pytest(*arguments, "--fidelity-update-baseline")
    assert run_compare(project) == 0
    project.write_settings(setting)
    assert project.run_pytest(*arguments).ret == run_compare(project) == 1


def test_last_failed_rerun_does_not_pass_suite_gate(project):
    project.add_spec("diet")
    project.write_settings("suite.pass_rate.min = 0.9")
    project.write_file("made/diet/basic.md", read_example_answer("wrong", "diet"))
    project.run_pytest("--llm=answers:made").assert_outcomes(xfailed=1, errors=2)
    write_answers(project, RIGHT)
    result = project.run_pytest("--llm=answers:made", "--lf")
    result.assert_outcomes(passed=1, errors=1)
    result.stdout.fnmatch_lines(["pass_rate error: --lf or --stepwise ran only some*"])
