"""Confines a Linux process with Landlock file rules, a seccomp syscall filter and resource limits."""

import errno
import fcntl
import mimetypes
import mmap
import os
import resource
import sys
import sysconfig
import termios
from collections.abc import Collection, Iterator
from pathlib import Path

import pyseccomp
from landlock import FSAccess, Ruleset

import pytest_optfidelity
from pytest_optfidelity.frontends.python.sandbox import limits

_SYSTEM_LIBRARIES = ("/lib", "/lib64", "/usr/lib", "/usr/lib64", "/etc/ld.so.cache")
# Solvers read the CPU topology to size their thread pools.
_SYSTEM_INFO_PATHS = ("/proc/cpuinfo", "/sys/devices/system/cpu", "/dev/urandom", "/usr/share/zoneinfo")
_CLONE_THREAD = 0x10000
# Regular files only: with no links or directories from the script, the scratch directory is safe to empty.
_SCRATCH_ACCESS = FSAccess.READ_FILE | FSAccess.WRITE_FILE | FSAccess.TRUNCATE | FSAccess.MAKE_REG
_SCRATCH_ACCESS |= FSAccess.REMOVE_FILE | FSAccess.READ_DIR

# Anything else fails with EPERM: sockets, new processes, signals to others, and changes of mode, owner or limits.
_SYSTEM_CALLS = """
    read readv pread64 write writev pwrite64 lseek close dup dup2 dup3 pipe pipe2 ftruncate fsync fdatasync
    stat lstat fstat newfstatat statx access faccessat faccessat2 readlink readlinkat getdents64 getcwd chdir
    unlink unlinkat rename renameat renameat2 umask
    brk munmap mremap mprotect membarrier get_mempolicy
    futex set_robust_list rseq sched_yield sched_getaffinity getcpu exit exit_group restart_syscall
    rt_sigaction rt_sigprocmask rt_sigreturn sigaltstack alarm setitimer
    clock_gettime clock_getres gettimeofday time times nanosleep clock_nanosleep poll ppoll select pselect6
    getpid gettid getppid getuid geteuid getgid getegid getrandom getrusage getrlimit sysinfo uname
""".split()  # noqa: SIM905


class Confinement:
    """The sandbox policy, which the server builds once and each forked process applies to itself."""

    def __init__(self, private_paths: Collection[Path], scratch_directory: str) -> None:
        # This package ships specs, and so may another copy of it in the Python that a virtual environment is based on.
        package_directories = [Path(entry).resolve() for entry in sys.path if Path(entry).name.endswith("-packages")]
        stdlib_directory = Path(sysconfig.get_path("stdlib")).resolve()
        denied_paths = {
            *private_paths,
            Path(pytest_optfidelity.__file__).parent.resolve(),
            stdlib_directory / "site-packages",
        }
        denied_paths.update(directory / pytest_optfidelity.__name__ for directory in package_directories)
        system_paths = [Path(sys.base_prefix, "lib"), *map(Path, _SYSTEM_LIBRARIES + _SYSTEM_INFO_PATHS)]
        # openpyxl reads the table of MIME types on import.
        system_paths += map(Path, mimetypes.knownfiles)
        roots = {stdlib_directory, *package_directories, *(path.resolve() for path in system_paths)}
        readable = {path for root in roots if root.exists() for path in _iterate_allowed_paths(root, denied_paths)}
        self._ruleset = Ruleset()
        self._ruleset.allow(*readable, rules=FSAccess.READ_FILE)
        self._ruleset.allow(*filter(Path.is_dir, (stdlib_directory, *package_directories)), rules=FSAccess.READ_DIR)
        self._ruleset.allow(os.devnull, rules=FSAccess.READ_FILE | FSAccess.WRITE_FILE)
        self._ruleset.allow(scratch_directory, rules=_SCRATCH_ACCESS & FSAccess.all())
        self._syscall_filter = _build_syscall_filter()

    def confine_process(self) -> None:
        """Apply all limits irreversibly, and close all but the standard file descriptors."""
        # Landlock restricts only the calling thread, which is the only one after a fork.
        self._ruleset.apply()
        os.closerange(3, os.sysconf("SC_OPEN_MAX"))
        for resource_id, limit in (
            (resource.RLIMIT_AS, limits.MAX_MEMORY_BYTES),
            (resource.RLIMIT_FSIZE, limits.MAX_OUTPUT_BYTES),
            # Terminates a CPU-bound script even if the supervising server is killed.
            (resource.RLIMIT_CPU, int(limits.TIMEOUT_SECONDS) * (os.cpu_count() or 1) + 1),
            (resource.RLIMIT_NOFILE, limits.MAX_OPEN_FILE_COUNT),
            (resource.RLIMIT_CORE, 0),
        ):
            hard_limit = resource.getrlimit(resource_id)[1]
            resource.setrlimit(
                resource_id, (limit, limit) if hard_limit == resource.RLIM_INFINITY else (min(limit, hard_limit),) * 2
            )
        self._syscall_filter.load()


def _iterate_allowed_paths(path: Path, denied_paths: Collection[Path]) -> Iterator[Path]:
    """Yield paths that cover `path` except `denied_paths`, since Landlock has only allow rules."""
    if not any(path in denied_path.parents for denied_path in denied_paths):
        yield path
        return
    for entry in path.iterdir():
        if entry not in denied_paths and not entry.is_symlink():
            yield from _iterate_allowed_paths(entry, denied_paths)


def _build_syscall_filter() -> pyseccomp.SyscallFilter:
    syscall_filter = pyseccomp.SyscallFilter(pyseccomp.ERRNO(errno.EPERM))

    def allow_syscall(name: str, argument_index: int, value: int, mask: int = 2**64 - 1) -> None:
        syscall_filter.add_rule(pyseccomp.ALLOW, name, pyseccomp.Arg(argument_index, pyseccomp.MASKED_EQ, mask, value))

    for name in _SYSTEM_CALLS:
        syscall_filter.add_rule(pyseccomp.ALLOW, name)
    # Before Linux 6.2, Landlock lets a file that is opened for reading be truncated.
    for name, flags_index in ("open", 1), ("openat", 2):
        allow_syscall(name, flags_index, 0, os.O_TRUNC)
        allow_syscall(name, flags_index, os.O_WRONLY, os.O_ACCMODE)
        allow_syscall(name, flags_index, os.O_RDWR, os.O_ACCMODE)
    for command in fcntl.F_GETFD, fcntl.F_SETFD, fcntl.F_GETFL, fcntl.F_DUPFD, fcntl.F_DUPFD_CLOEXEC:
        allow_syscall("fcntl", 1, command)
    allow_syscall("ioctl", 1, termios.FIOCLEX)
    # Writes through a shared mapping would bypass the count of bytes written.
    allow_syscall("mmap", 3, 0, mmap.MAP_SHARED)
    # Advice values of 100 and above let root take memory pages offline.
    syscall_filter.add_rule(pyseccomp.ALLOW, "madvise", pyseccomp.Arg(2, pyseccomp.LT, 100))
    # Limits may be read but not set, which root could otherwise do.
    allow_syscall("prlimit64", 2, 0)
    allow_syscall("clone", 0, _CLONE_THREAD, _CLONE_THREAD)
    # A seccomp filter cannot inspect the flags of clone3. ENOSYS makes the C library fall back to clone.
    syscall_filter.add_rule(pyseccomp.ERRNO(errno.ENOSYS), "clone3")
    return syscall_filter
