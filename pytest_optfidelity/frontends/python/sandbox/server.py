"""Imports the libraries once, then forks a confined process for each job.

The server starts with a fixed environment and never reads a job, so a child inherits no API key, no
reference and no other answer. It replies to its start and to each request with one line: empty, or an error message.
"""

import gc
import os
import select
import shutil
import signal
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NoReturn

from pytest_optfidelity.frontends.python.capture.worker import create_session, run_worker
from pytest_optfidelity.frontends.python.sandbox import limits
from pytest_optfidelity.frontends.python.sandbox.confinement import Confinement

_POLL_SECONDS = 0.02


def serve_jobs(adapters: list[str], private_paths: list[str], directory: str) -> None:
    """Run one job in the scratch `directory` per request line, which contains the timeout.

    Delete `directory` on exit.
    """
    requests, replies = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w", buffering=1)
    null_descriptor = os.open(os.devnull, os.O_RDWR)
    os.dup2(null_descriptor, 0)
    os.dup2(null_descriptor, 1)
    # Blocked, so that `sigtimedwait` receives it. `os.pidfd_open` is missing from some builds of Python.
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD])
    session = create_session(adapters)
    confinement = Confinement([Path(path).resolve() for path in private_paths], directory)
    gc.freeze()

    def run_child(task: Callable[[], object], timeout: float) -> str:
        if not (child_pid := os.fork()):
            _run_confined(task, directory, confinement)
        return _supervise_child(child_pid, directory, timeout, requests.fileno())

    # Raises at start-up, and not in a job, if the kernel lacks I/O counters.
    _find_exceeded_limit(os.getpid(), directory)
    # The self-test runs no untrusted code, so standard error is still connected to the client.
    if run_child(session.check_libraries, limits.TIMEOUT_SECONDS):
        sys.exit(1)
    os.dup2(null_descriptor, 2)
    try:
        replies.write("\n")
        for request in requests:
            replies.write(run_child(partial(run_worker, session), float(request)) + "\n")
    finally:
        shutil.rmtree(directory, ignore_errors=True)
        # Unloading the libraries would delay the client's exit.
        os._exit(0)


def _run_confined(task: Callable[[], object], directory: str, confinement: Confinement) -> NoReturn:
    try:
        os.chdir(directory)
        confinement.confine_process()
        task()
        os._exit(0)
    except BaseException as error:
        print(f"{type(error).__name__}: {' '.join(str(error).split())}", file=sys.stderr, flush=True)
    finally:
        os._exit(1)


def _supervise_child(child_pid: int, directory: str, timeout: float, requests: int) -> str:
    deadline = time.monotonic() + timeout
    exceeded_limit = ""
    while not exceeded_limit and not os.waitid(os.P_PID, child_pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
        if signal.sigtimedwait([signal.SIGCHLD], _POLL_SECONDS):
            continue
        # During a job, the request pipe is readable only if the client has closed it.
        is_client_closed = select.select([requests], [], [], 0)[0]
        exceeded_limit = (
            limits.format_timeout(timeout)
            if is_client_closed or time.monotonic() > deadline
            else _find_exceeded_limit(child_pid, directory)
        )
    if exceeded_limit:
        os.kill(child_pid, signal.SIGKILL)
    exit_code = os.waitstatus_to_exitcode(os.waitpid(child_pid, 0)[1])
    return exceeded_limit or limits.format_exit_failure(exit_code)


def _find_exceeded_limit(child_pid: int, directory: str) -> str:
    """Return a message if process `child_pid` exceeds a thread, file or output limit, or else an empty string."""
    if len(os.listdir(f"/proc/{child_pid}/task")) > limits.MAX_THREAD_COUNT:
        return f"the script started more than {limits.MAX_THREAD_COUNT} threads"
    if sum(len(names) for _, _, names in os.walk(directory)) > limits.MAX_FILE_COUNT:
        return f"the script created more than {limits.MAX_FILE_COUNT} files"
    # The counters of a process that has just ended belong to root.
    with suppress(PermissionError, ProcessLookupError):
        counters = dict(line.split(": ") for line in Path(f"/proc/{child_pid}/io").read_text().splitlines())
        if int(counters["wchar"]) > limits.MAX_OUTPUT_BYTES:
            return f"the script printed or wrote more than {limits.MAX_OUTPUT_BYTES >> 20} MiB"
    return ""
