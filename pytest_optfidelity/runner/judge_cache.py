"""A local cache of solved references and verdicts. It is only an optimization, so no I/O error is reported."""

import os
import pickle
import shutil
import sys
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Self

_PACKAGE_DIRECTORY = Path(__file__).parents[1]
_DIGEST_SIZE = sha256().digest_size
# The entries of this many other environments are kept.
_MAX_STALE_DIRECTORY_COUNT = 2


@dataclass(frozen=True, slots=True)
class JudgeCache:
    directory: Path
    # Whether other pytest-xdist workers compute the same entries at the same time.
    is_shared: bool = False

    @classmethod
    def open_directory(cls, root: Path, *, is_shared: bool = False) -> Self:
        """Open the subdirectory of `root` for the current environment hash, and delete the oldest of the others."""
        directory = root / hash_environment()
        with suppress(OSError):
            directory.mkdir(parents=True)
            stale_directories = sorted(set(root.iterdir()) - {directory}, key=lambda path: -path.stat().st_mtime)
            for path in stale_directories[_MAX_STALE_DIRECTORY_COUNT:]:
                shutil.rmtree(path, ignore_errors=True)
        return cls(directory, is_shared)

    def load_entry[T](self, key: str, entry_type: type[T]) -> T | None:
        """Return the entry for `key`, or None if it is missing or its checksum is invalid."""
        with suppress(OSError):
            content = (self.directory / key).read_bytes()
            if content[:_DIGEST_SIZE] == _compute_checksum(key, payload := content[_DIGEST_SIZE:]):
                return entry if isinstance(entry := pickle.loads(payload), entry_type) else None
        return None

    def store_entry(self, key: str, entry: object) -> None:
        """Write `entry` under `key`. The write is not atomic, because the checksum detects an incomplete file."""
        payload = pickle.dumps(entry)
        with suppress(OSError):
            (self.directory / key).write_bytes(_compute_checksum(key, payload) + payload)

    def lock_entry(self, key: str) -> AbstractContextManager[object]:
        """Hold an inter-process lock on `key`, so that only one process computes the entry."""
        if self.is_shared:
            from filelock import FileLock

            with suppress(OSError):
                return FileLock(self.directory / f"{key}.lock").acquire(poll_interval=0.005)
        return nullcontext()


def hash_environment() -> str:
    """Hash the package's source, the interpreter, and the name and version of every installed distribution."""
    digest = sha256(sys.version.encode())
    for directory, directory_names, file_names in _PACKAGE_DIRECTORY.walk():
        directory_names[:] = sorted(set(directory_names) - {"__pycache__"})
        for name in sorted(file_names):
            digest.update(name.encode() + (directory / name).read_bytes())
    for entry in dict.fromkeys(sys.path):
        with suppress(OSError):
            # The name of a metadata directory contains the version, and listing is far faster than parsing it.
            digest.update("".join(sorted(name for name in os.listdir(entry) if name.endswith("-info"))).encode())
    return digest.hexdigest()[:16]


def hash_key(*parts: object) -> str:
    return sha256(ascii(parts).encode()).hexdigest()[:32]


def _compute_checksum(key: str, payload: bytes) -> bytes:
    return sha256(key.encode() + payload).digest()
