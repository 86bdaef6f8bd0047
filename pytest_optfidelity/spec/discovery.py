"""Finds spec files. pytest and `optfidelity check` both use this module, so they find the same specs."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from pytest_optfidelity.errors import SetupError
from pytest_optfidelity.resources import get_resource_directory

SPEC_SUFFIXES = (".yaml", ".yml")
# In a list of spec directories, this name denotes the package's library.
SHIPPED = "shipped"
_ENVIRONMENT_MARKERS = ("pyvenv.cfg", "conda-meta")


def find_spec_files(directory: Path) -> Iterator[Path]:
    """Yield the YAML files under `directory`, except in hidden directories and in installed environments."""
    visited_directories = set()
    for parent, directory_names, file_names in directory.walk(follow_symlinks=True):
        is_environment = any(marker in (*directory_names, *file_names) for marker in _ENVIRONMENT_MARKERS)
        if is_environment or parent.resolve() in visited_directories:
            directory_names.clear()
            continue
        visited_directories.add(parent.resolve())
        directory_names[:] = sorted(name for name in directory_names if name[0] != "." and name != "node_modules")
        # `._NAME` is the AppleDouble metadata file of NAME.
        yield from (parent / name for name in file_names if name.lower().endswith(SPEC_SUFFIXES) and name[:2] != "._")


def resolve_spec_directories(names: Iterable[str], base_directory: Path) -> list[Path]:
    return [
        (
            get_resource_directory("problem_specs") if name == SHIPPED else base_directory / Path(name).expanduser()
        ).resolve()
        for name in names
    ]


def require_spec_files(directories: Iterable[Path]) -> list[Path]:
    """Return the spec files in `directories`. Raise `SetupError` if a directory contains no spec."""
    paths = []
    for directory in directories:
        if not (directory_paths := list(find_spec_files(directory))):
            raise SetupError(
                f"no specs found in {directory}. Pass the spec directory as --fidelity-specs=DIR, select the "
                f"package's library with --fidelity-specs={SHIPPED}, or run `optfidelity init`"
            )
        paths += directory_paths
    return list(dict.fromkeys(paths))
