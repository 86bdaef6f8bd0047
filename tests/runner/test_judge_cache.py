import shutil
from dataclasses import replace
from itertools import count
from pathlib import Path

import pytest

from pytest_optfidelity import UnreadableAnswer, api
from pytest_optfidelity.config.settings import load_settings
from pytest_optfidelity.equivalence.result import Result, UndecidedCause, Verdict
from pytest_optfidelity.runner import judge_cache, judging
from pytest_optfidelity.runner.judge_cache import JudgeCache, hash_environment
from pytest_optfidelity.runner.judge_service import JudgeService
from pytest_optfidelity.runner.worker_pool import WorkerPool
from pytest_optfidelity.spec.metadata import read_spec_metadata
from tests.support.project import REPOSITORY, read_example_answer

RIGHT = read_example_answer("right", "knapsack")
SCRIPT = "```python\nimport pulp\n```"
SOLVER_IMPORT_CONFTEST = """
import sys
def pytest_unconfigure():
    print("heavy imports:", sorted({"ortools", "scipy", "openai", "loky"} & sys.modules.keys()))
"""


class CountingJudge:
    """Judges each answer through a new `JudgeService`, to simulate separate runs, and counts the cache misses."""

    def __init__(self, directory, monkeypatch):
        self.directory, self.miss_count, self.forced_result = directory, 0, None
        text = (REPOSITORY / "problem_specs/knapsack.yaml").read_text("utf-8")
        (directory / "knapsack.yaml").write_text(text.replace("[13, 35, 34, 12]", "values.csv"))
        (directory / "values.csv").write_text("I,value\n1,13\n2,35\n3,34\n4,12\n")
        original_score = api.score_with_model

        def score_with_counter(*args, **kwargs):
            self.miss_count += 1
            return (self.forced_result, None) if self.forced_result else original_score(*args, **kwargs)

        monkeypatch.setattr(api, "score_with_model", score_with_counter)

    def judge_answer(self, answer=RIGHT, part=None, **options):
        judging._load_spec.cache_clear()
        settings = load_settings({"time_limit": 100}, options, root=self.directory, working_directory=self.directory)
        service = JudgeService(settings, WorkerPool(), JudgeCache.open_directory(self.directory / "cache"))
        spec = service.read_metadata(self.directory / "knapsack.yaml")
        service.submit_references([spec])()
        return service.submit_answers(spec, [answer], part)()

    def edit_file(self, name, old, new):
        (self.directory / name).write_text((self.directory / name).read_text().replace(old, new))


@pytest.fixture
def judge(tmp_path, monkeypatch):
    return CountingJudge(tmp_path, monkeypatch)


def test_second_run_reuses_verdict(judge):
    assert judge.judge_answer() == judge.judge_answer()
    assert judge.miss_count == 1


@pytest.mark.parametrize(
    "arguments",
    [{"answer": RIGHT + " "}, {"part": "math"}, {"solver": "gurobi"}, {"time_limit": 99}, {"unsafe_code": True}],
)
def test_cache_key_includes_answer_and_settings(judge, arguments):
    judge.judge_answer()
    judge.judge_answer(**arguments)
    assert judge.miss_count == 2


@pytest.mark.parametrize("edit", [("knapsack.yaml", "capacity: 24", "capacity: 24.5"), ("values.csv", "12", "11")])
def test_cache_key_includes_spec_and_data_files(judge, edit):
    judge.judge_answer()
    judge.edit_file(*edit)
    judge.judge_answer()
    assert judge.miss_count == 2


def test_spec_is_parsed_again_only_after_edit(judge, monkeypatch):
    judge.edit_file("knapsack.yaml", "values.csv", "[13, 35, 34, 12]")
    judge.judge_answer()
    with monkeypatch.context() as patch:
        patch.setattr("pytest_optfidelity.runner.judge_service.ParsedSpec", None)
        assert judge.judge_answer().result.objective_value == 220
    judge.edit_file("knapsack.yaml", "capacity: 50", "capacity: 1000")
    judge.edit_file("knapsack.yaml", "optimum: 220", "optimum: 280")
    assert judge.judge_answer().result.objective_value == 280


def test_cache_key_includes_reader_hook_error(judge):
    assert [judge.judge_answer(UnreadableAnswer(cause)).result.reason for cause in "ab"] == ["a", "b"]


def test_cache_key_includes_library_versions(judge, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "solver-1.0.dist-info").mkdir()
    judge.judge_answer()
    (tmp_path / "solver-1.0.dist-info").rename(tmp_path / "solver-1.1.dist-info")
    judge.judge_answer()
    assert judge.miss_count == 2


def test_environment_hash_includes_source_and_interpreter(tmp_path, monkeypatch):
    monkeypatch.setattr(judge_cache, "_PACKAGE_DIRECTORY", tmp_path)
    hashes = set()
    for text in "a", "b":
        (tmp_path / "grammar.lark").write_text(text)
        hashes.add(hash_environment())
    monkeypatch.setattr("sys.version", "3.99")
    assert len(hashes | {hash_environment()}) == 3


@pytest.mark.parametrize(
    ("answer", "result", "options"),
    [
        (RIGHT, Result(Verdict.UNDECIDED, undecided_cause=UndecidedCause.TIME_LIMIT), {}),
        (RIGHT, Result(Verdict.UNDECIDED, undecided_cause=UndecidedCause.INTERNAL_ERROR), {}),
        (RIGHT, Result(Verdict.DIFFERENT, status="limit"), {}),
        (SCRIPT, Result(Verdict.UNREADABLE), {}),
        (SCRIPT, Result(Verdict.EQUIVALENT), {"unsafe_code": True}),
    ],
)
def test_host_dependent_result_is_not_cached(judge, answer, result, options):
    judge.forced_result = result
    for _ in range(2):
        judge.judge_answer(answer, **options)
    assert judge.miss_count == 2


@pytest.mark.parametrize(
    "corrupt", [lambda content: b"", lambda content: content.replace(b"knapsack", b"KNAPSACK")[:-1]]
)
def test_corrupt_entries_are_recomputed(judge, corrupt):
    expected = judge.judge_answer()
    for path in judge.directory.glob("cache/*/*"):
        path.write_bytes(corrupt(path.read_bytes()))
    assert [judge.judge_answer(), judge.judge_answer(), judge.miss_count] == [expected, expected, 2]


def test_slow_result_is_not_cached(judge, monkeypatch):
    monkeypatch.setattr(judging, "monotonic", count(step=10).__next__)
    assert [judge.judge_answer().result.verdict, judge.judge_answer().index, judge.miss_count] == ["equivalent", 0, 2]


def test_unwritable_cache_is_ignored(judge):
    (judge.directory / "cache").write_text("")
    assert judge.judge_answer().result.verdict == "equivalent"


def test_spec_modified_during_run_is_error(judge):
    spec = replace(read_spec_metadata(judge.directory / "knapsack.yaml"), digest="earlier")
    settings = load_settings({}, {}, root=Path(), working_directory=Path())
    with pytest.RaisesGroup(pytest.RaisesExc(match="was modified during the run")):
        JudgeService(settings, WorkerPool(), JudgeCache(judge.directory)).submit_references([spec])()


def test_results_are_equal_with_cold_warm_and_disabled_cache(project):
    project.add_spec("diet")
    project.write_file("conftest.py", SOLVER_IMPORT_CONFTEST)
    project.write_settings("time_limit = 100")
    outputs, results = [], set()
    for arguments in [], [], ["-p", "no:cacheprovider"]:
        outputs.append(project.run_pytest("--llm=answers:right,answers:wrong", *arguments).outlines[-1])
        results.add((project.report / "results.jsonl").read_bytes())
        shutil.rmtree(project.report)
    assert len(results) == 1
    assert [line == "heavy imports: []" for line in outputs] == [False, True, False]


def test_changed_reader_hook_changes_verdict(project):
    project.run_pytest("--llm=answers:right").assert_outcomes(passed=1)
    project.write_file("conftest.py", "def pytest_optfidelity_read(answer):\n    return answer.replace('Max', 'Min')")
    project.run_pytest("--llm=answers:right").assert_outcomes(failed=1)
    assert project.read_records()[0]["spans"] == []
