"""Tests each sandbox restriction against files, sockets and processes that the test creates."""

import os
import select
import shutil
import socket
import subprocess
import sys
import venv
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import pytest_optfidelity
from pytest_optfidelity.errors import SetupError, UnreadableAnswer
from pytest_optfidelity.frontends.python.protocol import REPORT_FILE
from pytest_optfidelity.frontends.python.sandbox import client, limits

START = "import gurobipy as gp, os, socket\nm = gp.Model(); x = m.addVar()"


@pytest.fixture
def assert_denied(read_model):
    def assert_permission_error(statement):
        with pytest.raises(UnreadableAnswer, match="PermissionError"):
            read_model(START, statement)

    return assert_permission_error


@pytest.fixture
def secret_path(tmp_path):
    path = tmp_path / "secret.txt"
    path.write_text("secret")
    return path


@pytest.fixture
def isolated_servers(monkeypatch):
    monkeypatch.setattr(client, "_idle_servers", [])
    yield
    client._close_servers()


@pytest.mark.parametrize(
    ("family", "kind"),
    [(socket.AF_INET, socket.SOCK_STREAM), (socket.AF_INET, socket.SOCK_DGRAM), (socket.AF_UNIX, socket.SOCK_DGRAM)],
    ids=["tcp", "udp", "unix"],
)
def test_sandbox_denies_sockets(read_model, assert_denied, tmp_path, family, kind):
    with socket.socket(family, kind) as server:
        server.bind(("127.0.0.1", 0) if family == socket.AF_INET else str(tmp_path / "s"))
        if kind == socket.SOCK_STREAM:
            server.listen()
        send = f"s = socket.socket({family:d}, {kind:d}); s.connect({server.getsockname()!r}); s.send(b'hello')"
        assert_denied(send)
        assert not select.select([server], [], [], 0)[0]
        read_model(START, send, unsafe=True)
        assert select.select([server], [], [], 5)[0]


@pytest.mark.usefixtures("isolated_servers")
@pytest.mark.parametrize("unsafe", [False, True])
def test_sandbox_hides_environment_variables(read_model, monkeypatch, unsafe):
    monkeypatch.setenv("SOME_API_KEY", "secret")
    read_model(START, "assert 'secret' not in str(os.environ) and 'PATH' not in os.environ", unsafe=unsafe)


def test_sandbox_denies_reading_parent_process(assert_denied):
    assert_denied(f"open('/proc/{os.getpid()}/environ')")


def test_sandbox_denies_reading_outside_libraries(assert_denied, secret_path):
    assert_denied(f"open({str(secret_path)!r})")
    assert_denied(f"os.listdir({str(secret_path.parent)!r})")
    assert_denied(f"open({__file__!r})")
    assert_denied(f"open({pytest_optfidelity.__file__!r})")


def test_venv_inside_project_does_not_expose_project_or_home(tmp_path):
    """Copy the package into a virtual environment with the layout of its installed wheel, including the specs."""
    project = tmp_path / "project"
    venv.create(project / ".venv", symlinks=True)
    [packages] = project.glob(".venv/lib/*/site-packages")
    (packages / "libraries.pth").write_text(f"{Path(pytest.__file__).parents[1]}\n")
    package = packages / "pytest_optfidelity"
    package.mkdir()
    for entry in Path(pytest_optfidelity.__file__).parent.iterdir():
        (package / entry.name).symlink_to(entry)
    (packages / "linked").symlink_to(project)
    private = [tmp_path / "key", project / "spec.yaml", package / "shipped.yaml", packages / "linked/spec.yaml"]
    for path in (*private, packages / "library.py"):
        path.write_text("a = 1")
    attempts = "".join(f"try: open({str(path)!r}); 1 / 0\nexcept PermissionError: pass\n" for path in private)
    program = (
        "import sys\n"
        "from pytest_optfidelity.ir.problem import Problem\n"
        "from pytest_optfidelity.frontends.python import extraction, reader\n"
        "reader.read_script(extraction.find_script(sys.argv[1]), Problem())"
    )
    command = [project / ".venv/bin/python", "-c", program, f"import library\n{attempts}{START}"]
    subprocess.run(command, cwd=project, env=os.environ | {"HOME": str(tmp_path)}, check=True)


@pytest.mark.parametrize(
    "statement",
    [
        "open(path, 'a')",
        "open(path + '.new', 'w')",
        "os.remove(path)",
        "os.rename(path, 'moved')",
        "os.truncate(path, 0)",
        "os.open(path, os.O_RDONLY | os.O_TRUNC)",
        "os.chmod(path, 0o777)",
        "os.utime(path, (0, 0))",
        "os.link(path, 'link')",
        "os.symlink(path, 'link')",
    ],
)
def test_sandbox_denies_writing_outside_scratch_directory(assert_denied, secret_path, statement):
    before = secret_path.stat()
    assert_denied(f"path = {str(secret_path)!r}; {statement}")
    assert list(secret_path.parent.iterdir()) == [secret_path]
    assert (secret_path.stat(), secret_path.read_text()) == (before, "secret")


def test_scratch_directory_is_writable_and_emptied(read_model):
    model = read_model(
        START, "open('a', 'w').write('text'); assert open('a').read() == 'text'; x.VarName = os.getcwd()"
    )
    assert list(Path(model.names[0]).iterdir()) == []


def test_sandbox_isolates_state_between_scripts(read_model):
    read_model(START, "gp.left = 1")
    read_model(START, "assert not hasattr(gp, 'left')")


@pytest.mark.parametrize(
    "statement",
    ["os.fork()", "import subprocess, sys; subprocess.run([sys.executable])", "os.execv('/bin/true', ['a'])"],
)
def test_sandbox_denies_new_processes(assert_denied, statement):
    assert_denied(statement)


def test_sandbox_denies_signals(assert_denied):
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as other:
        assert_denied(f"os.kill({other.pid}, 9)")
        other.communicate(b"\n")
    assert other.returncode == 0


@pytest.mark.parametrize("statement", ["while True: pass", "print(1, flush=True); import time; time.sleep(99)"])
def test_sandbox_enforces_timeout_and_discards_output(read_model, monkeypatch, capfd, statement):
    with monkeypatch.context() as patch:
        patch.setattr(limits, "TIMEOUT_SECONDS", 0.2)
        with pytest.raises(UnreadableAnswer, match=r"timeout of 0\.2 seconds"):
            read_model(START, statement)
    assert capfd.readouterr() == ("", "")
    assert read_model(START).column_count == 1


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        (f"bytearray({limits.MAX_MEMORY_BYTES})", "out of memory"),
        ("import resource; resource.setrlimit(resource.RLIMIT_AS, (-1, -1))", "not allowed"),
        (f"f = open('a', 'wb'); f.truncate({limits.MAX_OUTPUT_BYTES + 1})", "too large"),
        ("while True: print('a' * 99999)", "printed or wrote more"),
        ("while True: open('a', 'wb').write(bytes(999999)); os.remove('a')", "printed or wrote more"),
        ("import mmap; f = open('a', 'w+b'); f.truncate(9); mmap.mmap(f.fileno(), 9)", "PermissionError"),
        (f"for n in range({limits.MAX_FILE_COUNT + 1}): open(str(n), 'w').close()\nwhile True: pass", "1000 files"),
        (
            "import threading, time; threading.stack_size(65536)\n"
            f"for n in range({limits.MAX_THREAD_COUNT}): threading.Thread(target=time.sleep, args=[99]).start()\n"
            "time.sleep(99)",
            "threads",
        ),
    ],
)
def test_sandbox_enforces_resource_limits(read_model, statement, cause):
    with pytest.raises(UnreadableAnswer, match=cause):
        read_model(START, statement)


@pytest.mark.parametrize("report", ["not json", '{"kind": "setup", "cause": ""}', "[" * 9999])
def test_invalid_report_is_rejected(read_model, report):
    with pytest.raises(UnreadableAnswer, match="without a valid model report"):
        read_model(START, f"with open({REPORT_FILE!r}, 'w') as file: file.write({report!r})\nos._exit(0)")


def test_inconsistent_report_is_rejected(read_model):
    with pytest.raises(UnreadableAnswer, match="invalid model report"):
        read_model(START, "m.setObjective(x); m.update(); gp.Var.index = 7")


def test_read_script_is_thread_safe(read_model):
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(lambda n: read_model(START, f"m.addVars({n})").column_count, range(1, 5))) == [2, 3, 4, 5]


@pytest.mark.usefixtures("isolated_servers")
def test_unsupported_platform_requires_unsafe_option(read_model, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "darwin")
        with pytest.raises(SetupError, match=r"unsafe_code=True.*--fidelity-unsafe-code.*--unsafe-code"):
            read_model(START)
        assert read_model(START, unsafe=True).column_count == 1


@pytest.mark.usefixtures("isolated_servers")
def test_kernel_without_landlock_raises_setup_error(read_model, monkeypatch):
    no_landlock = (
        "import errno, pyseccomp; calls = pyseccomp.SyscallFilter(pyseccomp.ALLOW); "
        "calls.add_rule(pyseccomp.ERRNO(errno.ENOSYS), 444); calls.load()"
    )
    monkeypatch.setattr(client, "_BOOTSTRAP_CODE", no_landlock + client._BOOTSTRAP_CODE)
    with pytest.raises(SetupError, match=r"Landlock.*unsafe_code=True"):
        read_model(START)


@pytest.mark.usefixtures("isolated_servers")
def test_sandbox_starts_without_pidfd_open(read_model, monkeypatch):
    monkeypatch.setattr(
        client, "_BOOTSTRAP_CODE", "import os; vars(os).pop('pidfd_open', None)" + client._BOOTSTRAP_CODE
    )
    assert read_model(START).column_count == 1


@pytest.mark.usefixtures("isolated_servers")
def test_failure_before_script_starts_is_setup_error(read_model, monkeypatch):
    monkeypatch.setattr(client, "JOB_FILE", "misnamed.json")
    with pytest.raises(SetupError, match="could not start the script"):
        read_model(START)


@pytest.mark.usefixtures("isolated_servers")
def test_server_is_replaced_if_its_directory_was_deleted(read_model):
    shutil.rmtree(read_model(START, "x.VarName = os.getcwd()").names[0])
    assert read_model(START).column_count == 1


def test_script_inherits_only_standard_and_report_descriptors(read_model):
    read_model(
        START, "assert os.open(os.devnull, os.O_RDONLY) == 4\nfor n in range(5, 99): assert not os.path.exists(n)"
    )
