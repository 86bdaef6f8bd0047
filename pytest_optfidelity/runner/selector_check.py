"""Rejects an `overrides` or `xfail` entry that can match no test of the project."""

from collections.abc import Collection, Iterable
from fnmatch import fnmatchcase
from pathlib import Path

from pytest_optfidelity.config.options import DEFAULT_SPEC_DIRECTORY
from pytest_optfidelity.config.settings import Settings, TestSelector
from pytest_optfidelity.errors import SetupError
from pytest_optfidelity.spec.discovery import find_spec_files, resolve_spec_directories
from pytest_optfidelity.spec.metadata import SpecMetadata, read_spec_metadata


def check_selectors(
    settings: Settings, spec_paths: Iterable[Path], loaded_specs: Collection[SpecMetadata], prompts: Collection[str]
) -> None:
    """Raise `SetupError` for a selector that matches nothing in `spec_paths`, `prompts` or pyproject.toml."""
    if not (settings.overrides or settings.xfail):
        return
    table = settings.project_table
    directories = resolve_spec_directories(table.get("specs", [DEFAULT_SPEC_DIRECTORY]), settings.root)
    paths = [*spec_paths, *(path for directory in directories for path in find_spec_files(directory))]
    for setting, selectors in ("overrides", settings.overrides), ("xfail", settings.xfail):
        for index, selector in enumerate(selectors):
            location = f"{settings.root / 'pyproject.toml'}: tool.optfidelity.{setting}.{index}"
            if not any(fnmatchcase(prompt, selector.prompt) for prompt in (*prompts, *table.get("prompt", ()))):
                raise SetupError(f"{location}: prompt = `{selector.prompt}` matches no prompt of the project")
            if not any(map(selector.matches_spec, loaded_specs)) and not _matches_file(selector, paths):
                patterns = selector.model_dump(include={"problem", "tag", "difficulty"}, exclude_defaults=True)
                description = " with ".join(f"{key} = `{pattern}`" for key, pattern in patterns.items())
                raise SetupError(f"{location}: {description} matches no spec of the project")


def _matches_file(selector: TestSelector, paths: Iterable[Path]) -> bool:
    try:
        return any(
            fnmatchcase(path.stem, selector.problem) and selector.matches_spec(read_spec_metadata(path))
            for path in paths
        )
    except SetupError:
        # An invalid spec may match once it is fixed. It is reported when it is selected.
        return True
