"""Text file input and atomic output."""

import gzip
import io
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from pytest_optfidelity.errors import SetupError, SpecError

MAX_DECOMPRESSED_BYTES = 500_000_000


def read_text_file(path: Path) -> str:
    """Read `path` as UTF-8 with an optional BOM, and decompress a `.gz` file. Raise `SpecError` on failure."""
    try:
        if path.suffix.lower() == ".gz":
            return io.TextIOWrapper(io.BytesIO(_decompress_file(path)), "utf-8-sig").read()
        return path.read_text("utf-8-sig")
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise SpecError(path, None, f"invalid gzip file: {error}") from None
    except OSError as error:
        raise SpecError(path, None, f"cannot read the file: {error.strerror}") from None
    except UnicodeDecodeError as error:
        raise SpecError(
            path, error.object.count(b"\n", 0, error.start) + 1, "invalid text encoding; save the file as UTF-8"
        ) from None


def _decompress_file(path: Path) -> bytes:
    with gzip.open(path) as file:
        if len(content := file.read(MAX_DECOMPRESSED_BYTES + 1)) > MAX_DECOMPRESSED_BYTES:
            raise SpecError(path, None, f"the decompressed file exceeds the limit of {MAX_DECOMPRESSED_BYTES:,} bytes")
    return content


def require_writable_directory(directory: Path, content_name: str) -> None:
    """Raise `SetupError` unless `directory`, or its nearest existing ancestor, is a writable directory."""
    ancestor = next(path for path in (directory, *directory.parents) if path.exists())
    if not (ancestor.is_dir() and os.access(ancestor, os.W_OK)):
        raise SetupError(f"cannot write {content_name} to {directory}: {ancestor} is not a writable directory")


@contextmanager
def open_atomic_writer(path: Path) -> Iterator[TextIO]:
    """Open a temporary file for writing, and rename it to `path` on success."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = path.with_name(f".{os.urandom(8).hex()}.tmp")
    try:
        with temporary_path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
            yield file
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)
