"""Submits a job to a sandbox server, or with `unsafe` to an unconfined process, and reads its report."""

import atexit
import json
import os
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import pytest_optfidelity
from pytest_optfidelity.errors import SetupError, SpecError
from pytest_optfidelity.frontends.python.protocol import JOB_FILE, REPORT_FILE, FailureKind, ScriptFailure, ScriptJob
from pytest_optfidelity.frontends.python.sandbox import limits

_UNSAFE_CODE_HINT = (
    "To run answers' code with no sandbox, and so with your user's permissions, pass unsafe_code=True in Python, "
    "--fidelity-unsafe-code to pytest, or --unsafe-code to optfidelity."
)
# One thread and few malloc arenas keep the address space under its limit. A fixed hash seed makes set order stable.
_ENVIRONMENT = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1", "MALLOC_ARENA_MAX": "2", "PYTHONHASHSEED": "0"}
_INHERITED_VARIABLES = ("LD_LIBRARY_PATH", "SYSTEMROOT")
# The last path contains this package, and is the project for an editable install, so it is removed after the import.
_BOOTSTRAP_CODE = """
import json, sys
paths, *arguments = json.loads(sys.argv.pop())
sys.path += paths
import pytest_optfidelity
sys.path_importer_cache.pop(sys.path.pop(), None)
from pytest_optfidelity.frontends.python.{module} import {function}
{function}(*arguments)
"""


class _ServerProcess:
    def __init__(self, adapters: tuple[str, ...]) -> None:
        if sys.platform != "linux":
            raise SetupError(f"The sandbox requires Linux, got the platform {sys.platform}. {_UNSAFE_CODE_HINT}")
        self.adapters, self.owner_pid = adapters, os.getpid()
        # All jobs use one scratch directory, so that the server builds its Landlock rules only once.
        self.directory = tempfile.mkdtemp(prefix="optfidelity-")
        private_paths = [os.getcwd(), os.path.expanduser("~")]
        self._process = subprocess.Popen(
            _build_command("sandbox.server", "serve_jobs", adapters, private_paths, self.directory),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            cwd="/",
            env=_build_environment(),
            # A new session does not receive Ctrl-C, so the server can always kill its child.
            start_new_session=True,
        )
        assert self._process.stdin
        assert self._process.stdout
        self._requests, self._replies = self._process.stdin, self._process.stdout
        if not self._replies.readline():
            cause = _get_last_line(self._process.communicate()[1])
            self.close()
            raise SetupError(f"The sandbox server failed to start ({cause}). {_UNSAFE_CODE_HINT}")

    @property
    def accepts_jobs(self) -> bool:
        return self._process.poll() is None and os.path.isdir(self.directory)

    def run_job(self) -> str:
        """Run the job in `directory`, and return a message for the exceeded limit, or an empty string."""
        with Path(self.directory, JOB_FILE).open("rb") as job_file:
            with suppress(BrokenPipeError):
                print(limits.TIMEOUT_SECONDS, file=self._requests, flush=True)
            if not (reply := self._replies.readline()):
                raise SetupError(f"The sandbox server was terminated, with exit code {self._process.wait()}.")
            # The worker unlinks the job file before the script runs, so an earlier failure is not caused by the answer.
            if os.fstat(job_file.fileno()).st_nlink:
                raise SetupError(f"The sandbox could not start the script ({reply.strip()}). {_UNSAFE_CODE_HINT}")
        return reply.strip()

    def close(self) -> None:
        # On end of input, the server kills its child and exits. However, a forked process may keep the pipe open.
        with suppress(BrokenPipeError):
            self._requests.close()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(1)
        self._process.kill()
        self._process.__exit__(None, None, None)
        shutil.rmtree(self.directory, ignore_errors=True)


# Each server keeps its libraries in memory, and a script may import any combination of them.
_MAX_IDLE_SERVER_COUNT = 6
# Idle servers, least recently used first. A forked process inherits the list, but must not use its servers.
_idle_servers: list[_ServerProcess] = []
_idle_lock = threading.Lock()


def run_job(
    job: ScriptJob, adapters: tuple[str, ...], files: Mapping[str, Path], *, unsafe: bool
) -> bytes | ScriptFailure:
    """Run `job` in a directory with copies of `files`.

    Return the unvalidated report, or a message for the exceeded limit.
    """
    with (_open_unconfined if unsafe else _acquire_server)(adapters) as (directory, run_worker):
        for name, source_path in files.items():
            try:
                Path(directory, name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(source_path, Path(directory, name))
            except OSError as error:
                raise SpecError(source_path, None, f"cannot copy the file to the sandbox: {error.strerror}") from None
        Path(directory, JOB_FILE).write_text(json.dumps(vars(job)))
        # Opened before the script runs, so that a file that the script substitutes is never read.
        with Path(directory, REPORT_FILE).open("w+b") as report:
            if error_message := run_worker():
                return ScriptFailure(FailureKind.LIMIT, error_message)
            return report.read(limits.MAX_OUTPUT_BYTES)


@contextmanager
def _acquire_server(adapters: tuple[str, ...]) -> Iterator[tuple[str, Callable[[], str]]]:
    """Yield the empty scratch directory and the job runner of an idle server that has `adapters` loaded."""
    with _idle_lock:
        _idle_servers[:] = [server for server in _idle_servers if server.owner_pid == os.getpid()]
        if server := next(
            (server for server in _idle_servers if server.adapters == adapters and server.accepts_jobs), None
        ):
            _idle_servers.remove(server)
    server = server or _ServerProcess(adapters)
    try:
        yield server.directory, server.run_job
        for entry in list(os.scandir(server.directory)):
            (shutil.rmtree if entry.is_dir() else os.remove)(entry.path)
    except BaseException:
        server.close()
        raise
    with _idle_lock:
        _idle_servers.append(server)
        if len(_idle_servers) > _MAX_IDLE_SERVER_COUNT:
            _idle_servers.pop(0).close()


@contextmanager
def _open_unconfined(adapters: tuple[str, ...]) -> Iterator[tuple[str, Callable[[], str]]]:
    with tempfile.TemporaryDirectory(prefix="optfidelity-") as directory:
        yield directory, partial(_run_unconfined, directory, adapters)


def _run_unconfined(directory: str, adapters: tuple[str, ...]) -> str:
    try:
        process = subprocess.run(
            _build_command("capture.worker", "run_unsandboxed_worker", adapters),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
            cwd=directory,
            env=_build_environment(),
            timeout=limits.TIMEOUT_SECONDS,
        )
    except subprocess.TimeoutExpired:
        return limits.format_timeout(limits.TIMEOUT_SECONDS)
    # The worker deletes the job when it has loaded the libraries, before any of the script runs.
    if process.returncode and Path(directory, JOB_FILE).exists():
        raise SetupError(
            f"The worker process failed to import the modelling library ({_get_last_line(process.stderr)})."
        )
    return limits.format_exit_failure(process.returncode)


def _build_command(module: str, function: str, *arguments: object) -> list[str]:
    """Return a command that calls `module.function` in a new interpreter, which can import only installed packages."""
    paths = [entry for entry in sys.path if entry.endswith("-packages")]
    paths.append(os.fspath(Path(pytest_optfidelity.__file__).parents[1]))
    bootstrap_code = _BOOTSTRAP_CODE.format(module=module, function=function)
    return [
        sys.executable,
        "-s",
        "-P",
        "-X",
        "utf8",
        "-W",
        "ignore",
        "-c",
        bootstrap_code,
        json.dumps([paths, *arguments]),
    ]


def _build_environment() -> dict[str, str]:
    return _ENVIRONMENT | {name: os.environ[name] for name in _INHERITED_VARIABLES if name in os.environ}


def _get_last_line(stderr_text: str) -> str:
    return stderr_text.strip().rpartition("\n")[2] or "standard error is empty"


@atexit.register
def _close_servers() -> None:
    for server in _idle_servers:
        if server.owner_pid == os.getpid():
            server.close()
