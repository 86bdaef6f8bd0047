import json
import os
import random
import signal
import threading
import time
from collections import Counter
from contextlib import ExitStack

import execnet.script.socketserver
import loky
import pytest

from tests.support.openai_server import KEY, build_completion, build_error_response
from tests.support.project import get_problem_name, read_example_answer

RIGHT, WRONG = read_example_answer("right", "knapsack"), read_example_answer("wrong", "knapsack")


def remove_latencies(records):
    for record in records:
        for container in record["metrics"], *record["calls"]:
            del container["latency_s"]
    return records


def test_concurrent_request_count_equals_setting(project, server):
    project.copy_knapsack(12)
    barrier, in_flight, in_flight_counts = threading.Barrier(4, timeout=30), set(), []

    def generate_reply(request):
        in_flight.add(get_problem_name(request))
        barrier.wait()
        in_flight_counts.append(len(in_flight))
        barrier.wait()
        in_flight.remove(get_problem_name(request))
        return RIGHT

    server.reply = generate_reply
    project.run_pytest("--llm=gpt-5", "--fidelity-concurrency=4").assert_outcomes(passed=12)
    assert set(in_flight_counts) == {4}


def test_xdist_workers_reach_concurrency_setting(project, server):
    project.copy_knapsack(40)
    barrier = threading.Barrier(8, timeout=60)

    def generate_reply(request):
        if len(server.requests) <= barrier.parties:
            barrier.wait()
        return RIGHT

    server.reply = generate_reply
    project.run_pytest("--llm=gpt-5", "--fidelity-concurrency=8", "-n2").assert_outcomes(passed=40)
    assert not barrier.broken
    assert len(server.requests) == 40


def test_work_stealing_sends_each_request_once(project, server):
    project.copy_knapsack(20)
    server.reply = lambda request: time.sleep(0.3 * (get_problem_name(request) < "k18")) or RIGHT
    project.run_pytest("--llm=gpt-5", "--fidelity-concurrency=2", "-n2", "--dist=worksteal").assert_outcomes(passed=20)
    assert len(server.requests) == 20


@pytest.mark.parametrize(("stop_option", "request_count"), [("-x", 3), ("--maxfail=3", 5), ("--stepwise", 3)])
def test_maxfail_limits_prefetched_requests(project, server, stop_option, request_count):
    project.copy_knapsack(9)
    server.reply = lambda request: RIGHT if get_problem_name(request) < "k2" else WRONG
    project.run_pytest("--llm=gpt-5", stop_option)
    assert len(server.requests) == len(project.read_records()) == request_count


@pytest.mark.parametrize("workers", ["-n0", "-n2"])
def test_reference_is_solved_once_per_run(project, server, workers):
    conftest = """from pytest_optfidelity.spec import loader
solved = loader._solve_reference
loader._solve_reference = lambda *arguments: print(file=open("solves", "a")) or solved(*arguments)
"""
    project.write_file("conftest.py", conftest)
    server.reply = lambda request: RIGHT
    project.run_pytest("--llm=gpt-5,gpt-4o", "--prompt=basic,cot", "--fidelity-samples=3", workers).assert_outcomes(
        passed=4
    )
    assert (project.root / "solves").read_text().count("\n") == project.read_records()[0]["instances"] == 4


def test_mocks_of_ordinary_test_do_not_intercept_requests(project, server):
    test_module = """import time, httpx2
def test_mocked(monkeypatch):
    monkeypatch.setattr(httpx2.HTTPTransport, "handle_request", lambda *_: httpx2.Response(400))
    time.sleep(0.3)
"""
    project.write_file("tests/test_own.py", test_module)
    server.reply = lambda request: RIGHT
    project.run_pytest("--llm=gpt-5", "--fidelity-samples=40", "--fidelity-concurrency=1").assert_outcomes(passed=2)


def test_xdist_worker_continues_after_collection_error(project):
    project.write_file("tests/test_bad.py", "import nothing_of_the_kind")
    project.run_pytest("--llm=answers:right", "-n1").assert_outcomes(passed=1, errors=1)


@pytest.mark.skipif(loky.cpu_count() < 2, reason="one core judges in pytest's own process")
def test_worker_crash_preserves_answers(project, server):
    conftest = """import multiprocessing, os
def pytest_runtest_setup(item):
    if "k0" in item.nodeid:
        os.kill(multiprocessing.active_children()[0].pid, 9)
"""
    project.write_file("conftest.py", conftest)
    project.copy_knapsack(16)
    server.reply = lambda request: RIGHT
    project.run_pytest("--llm=gpt-5", "--fidelity-samples=4").assert_outcomes(passed=16)


def test_exhausted_quota_cancels_all_threads(project, server):
    project.copy_knapsack(20)
    server.reply = lambda request: build_error_response(429, "No credit", "insufficient_quota")
    assert project.run_pytest("--llm=gpt-5", "--fidelity-concurrency=3").ret == pytest.ExitCode.INTERRUPTED
    assert len(server.requests) <= 3


def test_server_errors_are_not_scored_and_answers_are_requested_once(project, server):
    project.copy_knapsack(20)
    generator, answer_counts = random.Random(0), Counter()
    faults = [
        build_error_response(429, "Slow"),
        build_error_response(500, f"Oops {KEY}"),
        build_completion(""),
        (200, '{"choices": ['),
        build_error_response(200, "No"),
        None,
    ]

    def generate_reply(request):
        if faults and generator.random() < 0.5:
            return generator.choice(faults) or time.sleep(1.5) or WRONG
        answer_counts[get_problem_name(request)] += 1
        return RIGHT

    server.reply = generate_reply
    arguments = "--llm=gpt-5", "--fidelity-samples=4", "--fidelity-request-timeout=1", "--fidelity-concurrency=32"
    assert project.run_pytest(*arguments, "--fidelity-retries=1", "--log-file=log", "--log-file-level=DEBUG").ret == 1
    records = project.read_records()
    assert len(records) == 80
    assert {(record["verdict"], record["outcome"]) for record in records} == {("equivalent", "passed"), (None, "error")}
    assert not [path for path in project.root.rglob("*") if path.is_file() and KEY.encode() in path.read_bytes()]

    faults.clear()
    project.run_pytest(*arguments).assert_outcomes(passed=20)
    assert set(answer_counts.values()) == {4}


@pytest.mark.parametrize("samples", [1, 4])
@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGKILL])
def test_interrupted_run_resumes(project, server, signal_number, samples):
    project.copy_knapsack(20)
    blocked, released = threading.Semaphore(0), threading.Event()

    def generate_reply(request):
        if get_problem_name(request) >= "k2" and not released.is_set():
            blocked.release()
            released.wait()
        return RIGHT

    server.reply = generate_reply
    arguments = "--llm=gpt-5", f"--fidelity-samples={samples}", "--fidelity-concurrency=4"
    with project.start_pytest(*arguments) as process:
        assert all(blocked.acquire(timeout=60) for _ in range(4))
        (os.killpg if signal_number == signal.SIGINT else os.kill)(process.pid, signal_number)
        # The pipes close only when the worker processes have exited too.
        _, errors = process.communicate(timeout=30)
    released.set()
    assert "Traceback" not in errors
    stored = Counter(path.parent.name for path in project.list_recorded_files() if json.loads(path.read_text("utf-8")))
    assert stored.total() == 12 * samples

    server.requests.clear()
    project.run_pytest(*arguments).assert_outcomes(passed=20)
    assert stored + Counter(map(get_problem_name, server.requests)) == {f"k{index}": samples for index in range(20)}


def test_serial_local_and_socket_workers_produce_equal_records(project, server):
    project.copy_knapsack(6)
    server.reply = lambda request: WRONG if get_problem_name(request) in ("k1", "k4") else RIGHT
    arguments = "--llm=gpt-5", "--prompt=basic,modular", "--fidelity-samples=6"
    project.run_pytest(*arguments, "--fidelity-cache=serial").assert_outcomes(passed=8, failed=4)
    serial = remove_latencies(project.read_records())

    project.run_pytest(*arguments, "--fidelity-cache=local", "-n2").assert_outcomes(passed=8, failed=4)
    assert remove_latencies(project.read_records()) == serial

    with ExitStack() as stack:
        group, worker_arguments = execnet.Group(), []
        stack.callback(group.terminate, 5)
        for _ in range(2):
            channel = group.makegateway("popen").remote_exec(execnet.script.socketserver)
            channel.send(("127.0.0.1", 0))
            worker_arguments += ["--tx", f"socket=127.0.0.1:{channel.receive()[1]}//chdir={project.root}"]
        project.run_pytest(*arguments, "--dist=load", *worker_arguments).assert_outcomes(passed=8, failed=4)
    assert remove_latencies(project.read_records()) == serial
    assert len(server.requests) == 3 * len(project.list_recorded_files()) == 3 * 180


def test_gguf_tests_are_scheduled_on_one_worker(project):
    project.copy_knapsack(6)

    def find_worker_names(*arguments):
        result = project.run_pytest("--llm=absent.gguf", "--fidelity-replay", "-n2", "-v", *arguments)
        result.assert_outcomes(errors=6)
        return {line.split()[0] for line in result.outlines if line.startswith("[gw") and "ERROR" in line}

    assert (len(find_worker_names()), len(find_worker_names("--fidelity-gguf-per-worker"))) == (1, 2)


def test_requests_stop_before_report_is_written(project, server):
    conftest = """import pathlib, time
from pytest_optfidelity.reporting import report_directory
def pytest_runtest_teardown():
    raise KeyboardInterrupt
def write_slowly(*arguments):
    pathlib.Path("reporting").touch()
    time.sleep(1.5)
report_directory.write_run_report = write_slowly
"""
    project.write_file("conftest.py", conftest)
    project.copy_knapsack(30)
    late_requests = []

    def generate_reply(request):
        late_requests.append((project.root / "reporting").exists())
        time.sleep(0.3)
        return RIGHT

    server.reply = generate_reply
    assert project.run_pytest("--llm=gpt-5", "--fidelity-concurrency=1").ret == pytest.ExitCode.INTERRUPTED
    assert (project.root / "reporting").exists()
    assert not any(late_requests)
