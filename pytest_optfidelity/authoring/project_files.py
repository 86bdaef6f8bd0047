"""Locates a project's specs from the working directory, and creates files without overwriting any."""

from collections.abc import Sequence
from pathlib import Path

from pytest_optfidelity.config.options import DEFAULT_SPEC_DIRECTORY, read_project_table
from pytest_optfidelity.errors import SetupError, SpecError
from pytest_optfidelity.resources import get_resource_directory
from pytest_optfidelity.spec.discovery import SHIPPED, find_spec_files


def get_spec_directories(root: Path) -> list[str]:
    setting = read_project_table(root).get("specs", DEFAULT_SPEC_DIRECTORY)
    names = [setting] if isinstance(setting, str) else setting
    if not (isinstance(names, list) and names and all(isinstance(name, str) for name in names)):
        message = f"tool.optfidelity.specs must be a directory path or a list of directory paths, got {setting!r}"
        raise SpecError(root / "pyproject.toml", None, message)
    return [name if name == SHIPPED else str(root / Path(name).expanduser()) for name in names]


def get_default_spec_directory(root: Path) -> Path:
    """Return the directory in which new specs of the project at `root` are created."""
    return next((Path(name) for name in get_spec_directories(root) if name != SHIPPED), root / DEFAULT_SPEC_DIRECTORY)


def find_project_root() -> Path:
    """Return the nearest ancestor of the working directory that has a pyproject.toml or a spec directory."""
    ancestors = (Path(*[".."] * depth) for depth in range(len(Path.cwd().parts)))
    return next(
        (
            directory
            for directory in ancestors
            if (directory / "pyproject.toml").is_file() or (directory / DEFAULT_SPEC_DIRECTORY).is_dir()
        ),
        Path(),
    )


def find_specs(names: Sequence[str]) -> list[Path]:
    """Return the spec files in `names` (files, directories or `shipped`), or by default the project's."""
    paths: list[Path] = []
    for name in names or get_spec_directories(find_project_root()):
        path = get_resource_directory(DEFAULT_SPEC_DIRECTORY) if name == SHIPPED else Path(name)
        spec_paths = sorted(find_spec_files(path))
        if not spec_paths and (path.is_dir() or not names):
            raise SetupError(f"no specs found in {path}. Pass a spec file or a directory, or run `optfidelity init`")
        paths += spec_paths or [path]
    return list({path.resolve(): path for path in paths}.values())


def create_file(path: Path, content: bytes) -> bool:
    """Write `content` to a new file at `path`. Return False if `path` already exists."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.exists() or path.is_symlink():
            return False
        with path.open("xb") as file:
            file.write(content)
    except OSError as error:
        raise SpecError(path, None, f"cannot write the file: {error.strerror}") from None
    return True
