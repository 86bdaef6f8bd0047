import json
import shutil

import pytest

from tests.support.openai_server import KEY, build_completion, build_error_response
from tests.support.project import read_example_answer

RIGHT, WRONG = read_example_answer("right", "knapsack"), read_example_answer("wrong", "knapsack")


def test_only_changed_requests_are_sent_again(project, server):
    server.reply = lambda request: RIGHT
    project.write_file("prompt_templates/mine.j2", "{{ problem }}")

    def count_requests(*arguments):
        server.requests.clear()
        assert project.run_pytest("--llm=gpt-4o", "--prompt=mine,modular", *arguments).ret == 0
        return len(server.requests)

    assert (count_requests(), count_requests()) == (5, 0)
    project.write_file("prompt_templates/mine.j2", "{{ problem }} Please.")
    assert (count_requests(), count_requests("--fidelity-samples=2"), count_requests("--fidelity-temperature=1")) == (
        1,
        5,
        5,
    )
    (project.root / "problem_specs/knapsack.yaml").rename(project.root / "problem_specs/hiker.yaml")
    assert (count_requests(), count_requests("--fidelity-refresh")) == (0, 5)


def test_replay_runs_without_api_key_and_uses_current_spec(project, server, monkeypatch):
    server.reply = lambda request: RIGHT
    project.run_pytest("--llm=gpt-5").assert_outcomes(passed=1)
    live = project.read_records()
    monkeypatch.delenv("OPENAI_API_KEY")
    server.keys.clear()
    project.run_pytest("--llm=gpt-5", "--fidelity-replay").assert_outcomes(passed=1)
    assert project.read_records() == live

    spec = project.root / "problem_specs/knapsack.yaml"
    spec.write_text(spec.read_text().replace("constraints:", "constraints:\n  few: sum(x[i] for i in I) <= 6"))
    spec.write_text(spec.read_text().replace("capacity: 43", "capacity: 100").replace("optimum: 261", "optimum: 306"))
    result = project.run_pytest("--llm=gpt-5", "--prompt=basic,cot", "--fidelity-replay")
    result.assert_outcomes(failed=1, errors=1)
    result.stdout.fnmatch_lines(["not judged: no answer to this prompt is recorded for gpt-5*"])
    assert server.keys == []


def test_identical_requests_are_deduplicated(project, server):
    project.write_settings('aliases.fast = "gpt-4o"')
    arguments = "--llm=gpt-4o,fast", "--prompt=basic,vote", "--fidelity-refresh"
    project.run_pytest(*arguments, "--fidelity-dry-run").stdout.fnmatch_lines(
        ["*gpt-4o: 5 calls to pay*", "*fast: 0 calls*"]
    )
    project.run_pytest(*arguments)
    assert len(server.requests) == len(project.list_recorded_files()) == 5


def test_refresh_replaces_recorded_answer(project, server):
    server.reply = lambda request: RIGHT
    project.run_pytest("--llm=gpt-5").assert_outcomes(passed=1)
    server.reply = lambda request: WRONG
    project.run_pytest("--llm=gpt-5", "--fidelity-refresh").assert_outcomes(failed=1)
    (path,) = project.list_recorded_files()
    assert path.relative_to(project.root).parts[:3] == ("fidelity-cache", "gpt-5", "knapsack")
    assert json.loads(path.read_text("utf-8"))["answer"] == WRONG.split("\n")


@pytest.mark.parametrize(
    "response", [build_error_response(200, f"Busy {KEY}"), build_completion(""), build_completion(" \n")]
)
def test_stage_failure_caches_only_completed_stages(project, server, response):
    server.reply = lambda request: response if len(request["messages"]) > 3 else RIGHT
    project.run_pytest("--llm=gpt-5", "--prompt=modular", "--fidelity-retries=0").assert_outcomes(errors=1)
    assert len(project.list_recorded_files()) == 2
    server.reply = lambda request: RIGHT
    server.requests.clear()
    project.run_pytest("--llm=gpt-5", "--prompt=modular").assert_outcomes(passed=1)
    assert len(server.requests) == 2


@pytest.mark.parametrize(("old", "new"), [('"version": 1', '"version": 2'), ("{", "<<<<<<< HEAD")])
def test_corrupt_recording_is_error_without_new_request(project, server, old, new):
    project.run_pytest("--llm=gpt-5")
    (path,) = project.list_recorded_files()
    path.write_text(path.read_text().replace(old, new))
    result = project.run_pytest("--llm=gpt-5")
    result.assert_outcomes(errors=1)
    assert path.name in result.stdout.str()
    assert len(server.requests) == 1


def test_dry_run_counts_uncached_calls_without_key(project, server, monkeypatch):
    project.run_pytest("--llm=gpt-5", "--prompt=modular")
    monkeypatch.delenv("OPENAI_API_KEY")
    shutil.rmtree(project.report)
    result = project.run_pytest(
        "--llm=gpt-5", "--prompt=cot,modular,vote", "--fidelity-samples=2", "--fidelity-dry-run", "-n2"
    )
    result.stdout.fnmatch_lines(["optfidelity: gpt-5: 16 calls to pay for, of 20, with about * tokens of prompts"])
    assert (result.ret, len(server.requests), project.report.exists()) == (0, 4, False)


@pytest.mark.parametrize("cap", ["--fidelity-token-cap=800", "--fidelity-cost-cap=0.001"])
def test_budget_cap_stops_run_and_rerun_resumes(project, server, cap):
    # Each call takes 150 tokens, which cost 0.0002.
    project.write_settings("prices.gpt-4o = { input = 1, output = 2 }")
    project.copy_knapsack(8)
    server.reply = lambda request: RIGHT
    result = project.run_pytest("--llm=gpt-4o", cap)
    assert (result.ret, len(server.requests), len(project.list_recorded_files())) == (pytest.ExitCode.INTERRUPTED, 5, 5)
    result.stdout.fnmatch_lines(["not judged: stopped at the cap on *"])
    result = project.run_pytest("--llm=gpt-4o", cap)
    result.assert_outcomes(passed=8)
    result.stdout.fnmatch_lines(["new calls: 3, of 450 tokens, costing 0.0006"])


def test_cost_cap_requires_prices(project, server):
    project.run_pytest("--llm=gpt-5", "--fidelity-cost-cap=1").stderr.fnmatch_lines(["*requires a price for `gpt-5`*"])
