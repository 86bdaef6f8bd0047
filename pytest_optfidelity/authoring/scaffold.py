"""Scaffolds a runnable project: a spec, a prompt template, sample answers and settings."""

import tomllib
from dataclasses import dataclass, field
from enum import StrEnum, auto
from pathlib import Path

from pytest_optfidelity.authoring.project_files import create_file, get_default_spec_directory
from pytest_optfidelity.config.options import DEFAULT_SPEC_DIRECTORY, read_project_table
from pytest_optfidelity.errors import SpecError
from pytest_optfidelity.spec.discovery import find_spec_files
from pytest_optfidelity.util.files import read_text_file

STARTER_DIRECTORY = Path(__file__).with_name("starter")
SCHEMA_PATH = STARTER_DIRECTORY / DEFAULT_SPEC_DIRECTORY / "spec.schema.json"
SAMPLE_LLM, SAMPLE_PROMPT = "answers:sample_answers/right", "formulate"
_SETTINGS = f"""[tool.optfidelity]
llm = "{SAMPLE_LLM}"  # stored answers, which need no key; --llm=gpt-6-sol takes their place
prompt = "{SAMPLE_PROMPT}"
"""
# This table makes the project pytest's rootdir, but would shadow the settings in these files.
_ROOTDIR_MARKER = "[tool.pytest.ini_options]\n\n"
_OTHER_PYTEST_FILES = ("pytest.toml", ".pytest.toml", "pytest.ini", ".pytest.ini", "tox.ini", "setup.cfg")


class FileAction(StrEnum):
    CREATED = auto()
    EXTENDED = auto()
    KEPT = auto()


@dataclass
class ScaffoldResult:
    files: dict[Path, FileAction] = field(default_factory=dict)
    # Whether the project contains the sample spec, and its settings select that spec.
    has_sample: bool = False
    has_settings: bool = False


def scaffold_project(root: Path) -> ScaffoldResult:
    """Create the starter files in `root`. A project that already has specs gets only the schema."""
    spec_directory, table = get_default_spec_directory(root), read_project_table(root)
    directories = {
        DEFAULT_SPEC_DIRECTORY: spec_directory,
        "prompt_templates": root / str(table.get("templates", "prompt_templates")),
    }
    sample_names = {path.name for path in find_spec_files(STARTER_DIRECTORY)}
    result = ScaffoldResult(has_sample=all(path.name in sample_names for path in find_spec_files(spec_directory)))
    if result.has_sample:
        result.files[root / "pyproject.toml"] = _add_settings(root / "pyproject.toml")
        result.has_settings = read_project_table(root).get("llm") == SAMPLE_LLM
    for source in sorted(STARTER_DIRECTORY.rglob("*.*")) if result.has_sample else [SCHEMA_PATH]:
        directory, *subpath_parts = source.relative_to(STARTER_DIRECTORY).parts
        target = directories.get(directory, root / directory).joinpath(*subpath_parts)
        result.files[target] = FileAction.CREATED if create_file(target, source.read_bytes()) else FileAction.KEPT
    return result


def _add_settings(pyproject: Path) -> FileAction:
    is_configured = any(pyproject.with_name(name).exists() for name in _OTHER_PYTEST_FILES)
    if create_file(pyproject, (_ROOTDIR_MARKER * (not is_configured) + _SETTINGS).encode()):
        return FileAction.CREATED
    text = read_text_file(pyproject)
    appended_text = "\n" * (1 if text.endswith("\n") else 2) + _SETTINGS
    try:
        if "optfidelity" in tomllib.loads(text).get("tool", {}):
            return FileAction.KEPT
        tomllib.loads(text + appended_text)
        with pyproject.open(
            "a", encoding="utf-8", newline="\r\n" if b"\r\n" in pyproject.read_bytes() else "\n"
        ) as file:
            file.write(appended_text)
    except (tomllib.TOMLDecodeError, TypeError, OSError) as error:
        raise SpecError(pyproject, None, f"cannot add a [tool.optfidelity] table: {error}") from None
    return FileAction.EXTENDED
