"""Parses a user's LP or MPS file, and reports errors with its path and line."""

from pathlib import Path

from pytest_optfidelity.errors import SpecError, UnreadableAnswer
from pytest_optfidelity.frontends.dispatch import parse_model_file
from pytest_optfidelity.ir.sparse_model import Model

MODEL_FILE_SUFFIXES = (".lp", ".mps")


def strip_gzip_suffix(path: Path) -> Path:
    """Return `path` without `.gz` if it is a gzipped model file such as `model.lp.gz`, and otherwise unchanged."""
    is_gzipped_model = path.suffix.lower() == ".gz" and Path(path.stem).suffix.lower() in MODEL_FILE_SUFFIXES
    return path.with_suffix("") if is_gzipped_model else path


def parse_reference_file(path: Path, text: str) -> Model:
    try:
        return parse_model_file(text)
    except UnreadableAnswer as error:
        raise SpecError(path, error.line, error.cause) from None
