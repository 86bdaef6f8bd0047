"""Tests GGUF models end to end through pytest and llama.cpp."""

import os
import re
import signal
import time

import pytest

from tests.support.random_gguf import TINY_SHAPE, write_random_model

pytest.importorskip("llama_cpp", reason="needs the llama extra")

TRAINED_MODEL = os.environ.get("OPTFIDELITY_TEST_GGUF")
requires_trained_model = pytest.mark.skipif(not TRAINED_MODEL, reason="needs a model's path in OPTFIDELITY_TEST_GGUF")
# Appends a line to events.txt whenever a model's weights are loaded or freed.
LOAD_TRACING_CONFTEST = """
from pytest_optfidelity.llm.inference.context import LlamaContext

def trace(name):
    method = getattr(LlamaContext, name)
    def wrapper(*args, **kwargs):
        with open("events.txt", "a") as file:
            print(name, file=file)
        return method(*args, **kwargs)
    setattr(LlamaContext, name, wrapper)

trace("__init__")
trace("close")
"""


@pytest.fixture
def gguf_project(project):
    write_random_model(project.root / "model.gguf")
    project.write_file("prompt_templates/short.j2", "{{ title }}")
    return project


def get_answers(project):
    return [record["answer"] for record in project.read_records()]


def test_tests_are_batched_and_calls_record_applied_parameters(gguf_project):
    gguf_project.copy_knapsack(6)
    arguments = "--llm=model.gguf", "--prompt=short", "--fidelity-max-tokens=200", "--fidelity-samples=2"
    gguf_project.run_pytest(*arguments, "--fidelity-seed=5").assert_outcomes(failed=6)
    calls = [record["calls"][0] for record in gguf_project.read_records()]
    expected = {"temperature": 0.1, "top_k": 40, "top_p": 0.95, "min_p": 0.05, "max_tokens": 200, "n_seq_max": 12}
    assert all(call["parameters"].items() >= expected.items() for call in calls)
    assert [call["parameters"]["seed"] for call in calls] == [5, 6] * 6
    assert (calls[0]["parameters"]["device"] == "CPU") == (calls[0]["parameters"]["n_gpu_layers"] == 0)
    assert len(set(answers := get_answers(gguf_project))) == 12
    assert re.search("token limit.* 12 of 12 answers", (gguf_project.report / "summary.md").read_text("utf-8"))

    (gguf_project.root / "model.gguf").unlink()
    gguf_project.run_pytest(*arguments, "--fidelity-seed=5").stdout.fnmatch_lines(["reused answers: 12"])
    assert get_answers(gguf_project) == answers


def test_single_concurrency_output_is_independent_of_test_selection(gguf_project):
    gguf_project.copy_knapsack(3)
    arguments = "--llm=model.gguf", "--fidelity-max-tokens=50", "--fidelity-concurrency=1", "--fidelity-refresh"
    gguf_project.run_pytest(*arguments)
    last_record = gguf_project.read_records()[-1]
    assert last_record["calls"][0]["parameters"]["n_seq_max"] == 1
    gguf_project.run_pytest(*arguments, "-k", "k2")
    assert get_answers(gguf_project) == [last_record["answer"]]


def test_models_load_once_and_sequentially(gguf_project):
    gguf_project.copy_knapsack(3)
    gguf_project.write_file("conftest.py", LOAD_TRACING_CONFTEST)
    gguf_project.write_settings("aliases.hot = { model = 'model.gguf', temperature = 2 }")
    arguments = "--llm=model.gguf,hot", "--prompt=short", "--fidelity-max-tokens=8", "--fidelity-refresh"
    gguf_project.run_pytest(*arguments).assert_outcomes(failed=6)
    assert (gguf_project.root / "events.txt").read_text().split() == ["__init__", "close"] * 2

    result = gguf_project.run_pytest(*arguments, "-n2", "-v")
    assert len({line.split()[0] for line in result.outlines if line.startswith("[gw") and "FAILED" in line}) == 1


def test_interrupt_stops_generation(gguf_project):
    write_random_model(gguf_project.root / "model.gguf", TINY_SHAPE._replace(context_length=10**6))
    gguf_project.write_file("conftest.py", LOAD_TRACING_CONFTEST)
    events_path = gguf_project.root / "events.txt"
    with gguf_project.start_pytest(
        "--llm=model.gguf", "--fidelity-max-tokens=200000", "--fidelity-samples=4"
    ) as process:
        try:
            while process.poll() is None and not events_path.exists():
                time.sleep(0.05)
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == pytest.ExitCode.INTERRUPTED
        finally:
            process.kill()
    assert (events_path.read_text().split(), gguf_project.list_recorded_files()) == (["__init__", "close"], [])


def test_unusable_model_file_is_usage_error(project):
    project.write_file("corrupt.gguf", "not a model")
    write_random_model(project.root / "base.gguf", chat_template=None)
    for name, message in ("corrupt", "*llama.cpp cannot load*corrupt.gguf*"), ("base", "*missing chat template*"):
        result = project.run_pytest(f"--llm={name}.gguf")
        assert result.ret == pytest.ExitCode.USAGE_ERROR
        result.stderr.fnmatch_lines([message])


@requires_trained_model
def test_batched_conversations_have_isolated_contexts(project):
    names = ["Alice", "Boris", "Carmen", "Dmitri", "Elena", "Farid"]
    for name in names:
        project.write_file(
            f"prompt_templates/{name}.j2",
            f"{{% call system() %}}The user's name is {name}.{{% endcall %}}"
            "{% call stage() %}Hello!{% endcall %}{% call stage() %}What is my name?{% endcall %}",
        )
    arguments = f"--llm={TRAINED_MODEL}", f"--prompt={','.join(names)}", "--fidelity-temperature=0"
    project.run_pytest(*arguments, "--fidelity-max-tokens=24")
    batched_answers = get_answers(project)
    assert [[name for name in names if name in answer] for answer in batched_answers] == [[name] for name in names]
    project.run_pytest(*arguments, "--fidelity-max-tokens=24", "--fidelity-concurrency=1", "--fidelity-refresh")
    assert sum(map(str.__eq__, batched_answers, get_answers(project), strict=True)) >= len(names) - 1
