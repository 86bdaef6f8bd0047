"""Tests `score_batch` and the documented reward function."""

import os
import signal
import sys

import pytest

from pytest_optfidelity import SetupError, load_spec, score, score_batch
from pytest_optfidelity.runner import batch
from tests.support.project import REPOSITORY, extract_doc_examples

SPEC_PATH = REPOSITORY / "problem_specs/knapsack.yaml"
CORRECT, FAULTY, CORRECT_CODE = (
    (REPOSITORY / f"examples/{name}.md").read_text()
    for name in ("right/knapsack/basic", "wrong/knapsack/basic", "right/knapsack/code")
)


@pytest.fixture(scope="module")
def spec():
    return load_spec(SPEC_PATH)


class CrashingAnswer(str):
    """An answer that terminates the worker process that unpickles it."""

    def __reduce__(self):
        return signal.raise_signal, (signal.SIGKILL,)


def test_batch_results_equal_score_results_in_order(spec):
    answers = [FAULTY, CORRECT_CODE, "", CORRECT] * 2
    assert score_batch((spec, answer) for answer in answers) == [score(spec, answer) for answer in answers]
    assert score_batch([]) == []


def test_slow_answer_times_out_without_affecting_others(spec):
    score_batch([(spec, CORRECT)] * 2, workers=2)
    slow_answer = "import time\nfrom scipy.optimize import linprog\ntime.sleep(99)"
    slow, correct = score_batch([(spec, slow_answer), (spec, CORRECT)], workers=2, timeout=4)
    assert (slow.undecided_cause, slow.reward, correct.reward) == ("time_limit", None, 1)


def test_worker_crash_affects_only_its_answer(spec):
    results = score_batch([(spec, CORRECT), (spec, CrashingAnswer()), (spec, CORRECT)], workers=1)
    assert [result.undecided_cause or result.verdict for result in results] == [
        "equivalent",
        "internal_error",
        "equivalent",
    ]
    assert batch._idle_workers[os.getpid()]


def test_missing_library_is_undecided(spec, monkeypatch):
    monkeypatch.setitem(sys.modules, "coptpy", None)
    result = batch._score_pair(batch.pickle.dumps(spec), "import coptpy")
    assert (result.undecided_cause, "pip install coptpy" in result.reason) == ("unsupported", True)


def test_invalid_option_raises_setup_error(spec):
    with pytest.raises(SetupError, match="unknown solver"):
        score_batch([(spec, CORRECT)], solver="absent")


def test_documented_reward_function_ranks_answers_and_ignores_padding():
    exec(extract_doc_examples("guides/training-data.md", "python")[1], namespace := {})
    row = "    model.add_linear_constraint(%s)\n    return model"
    faulty_code = CORRECT_CODE.replace('<= data["capacity"]', '<= 2 * data["capacity"]')
    repeated = faulty_code.replace(
        "    return model", row % 'sum(data["weight"][i] * take[i] for i in items) <= 2 * data["capacity"]'
    )
    padded = faulty_code.replace("    return model", row % "sum(take) <= 99")
    answers = [CORRECT_CODE, faulty_code, repeated, padded, "No model."]
    correct, faulty, *others, unreadable = namespace["compute_rewards"](answers, spec_path=[SPEC_PATH] * len(answers))
    assert correct == 1 > faulty >= max(others) > unreadable == 0
