"""Finds the problems under the given paths, converts each to a spec, and writes the valid specs."""

import ast
import os
import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

from pytest_optfidelity.authoring.importers.benchmarks import load_draft, mark_auxiliary_variables
from pytest_optfidelity.authoring.importers.draft import ImportResult, MissingLabelError, SpecDraft, make_unique_name
from pytest_optfidelity.authoring.importers.problem_directories import DATA_SUFFIXES, add_data_file, find_converter
from pytest_optfidelity.authoring.importers.record_files import (
    RECORD_SUFFIXES,
    convert_record,
    get_record_id,
    is_record_file,
    iterate_records,
)
from pytest_optfidelity.errors import SetupError, SpecError
from pytest_optfidelity.frontends.python.blocks import parse_python
from pytest_optfidelity.solvers.solver import Solver
from pytest_optfidelity.spec.model_file import MODEL_FILE_SUFFIXES, strip_gzip_suffix
from pytest_optfidelity.util.files import read_text_file

_MODEL_SUFFIXES = (*MODEL_FILE_SUFFIXES, ".py")
_DESCRIPTION_SUFFIXES = (".md", ".txt")


def import_paths(
    paths: Sequence[Path], output_directory: Path, description: str | None, solver: Solver
) -> Iterator[ImportResult]:
    """Import each problem in `paths`. `description` is the problem text of a single model, or a path to that text."""
    sources = [source for path in paths for source in _find_sources(path, output_directory)]
    if description is not None and (len(sources) > 1 or _get_suffix(sources[0]) not in _MODEL_SUFFIXES):
        raise SetupError(
            "--description requires a single LP, MPS or Python file; for multiple files, create NAME.md for each"
        )
    if description is not None and re.fullmatch(r".+\.(?:md|txt)|\S*[./]\w+", description, re.IGNORECASE):
        description = read_text_file(Path(description))
    used_names: set[str] = set()
    for source in sources:
        for location, convert in _iterate_problems(source, description):
            result = ImportResult(location)
            try:
                draft = convert(solver)
                # Identifiers may repeat, or differ only in case, which some file systems ignore.
                _rename_draft(draft, make_unique_name(draft.name, used_names))
                used_names.add(draft.name.lower())
                result.spec, result.notes = str(draft.write_files(output_directory)), draft.notes
            except SpecError as error:
                is_in_source = Path(error.path).name in (source.name, "reference.py")
                is_in_draft = str(error.path).endswith(".yaml")
                line = f"line {error.line}: " if error.line and is_in_source else ""
                result.reason = line + error.cause if is_in_source or is_in_draft else str(error)
            except (ValueError, OSError) as error:
                result.reason, result.skipped = str(error), isinstance(error, MissingLabelError)
            yield result


def _rename_draft(draft: SpecDraft, name: str) -> None:
    """Rename `draft` and its data directory to `name`."""

    def move_path(path: str) -> str:
        return f"{name}{path.removeprefix(draft.name)}" if path.startswith(f"{draft.name}/") else path

    draft.files = {move_path(path): content for path, content in draft.files.items()}
    draft.keys["reference"] = move_path(draft.keys.get("reference", ""))
    draft.keys["files"] = [entry | {"path": move_path(entry["path"])} for entry in draft.keys.get("files", ())]
    draft.name = name


def _get_suffix(path: Path) -> str:
    return strip_gzip_suffix(path).suffix.lower()


def _find_sources(path: Path, output_directory: Path) -> list[Path]:
    """Return the importable files and problem directories under `path`, in natural order."""
    if not path.exists():
        raise SpecError(path, None, "the source path does not exist")
    sources = [path] if path.is_file() and _get_suffix(path) in (*_MODEL_SUFFIXES, *RECORD_SUFFIXES) else []
    for directory, subdirectories, file_names in path.walk() if path.is_dir() else ():
        if find_converter(directory):
            sources.append(directory)
            subdirectories.clear()
            continue
        subdirectories[:] = [
            name
            for name in subdirectories
            if name[0] != "." and (directory / name).resolve() != output_directory.resolve()
        ]
        for file in (directory / name for name in file_names):
            suffix = _get_suffix(file)
            is_model = suffix in (*MODEL_FILE_SUFFIXES, ".jsonl") or (suffix == ".py" and _find_description(file))
            sources += [file] if (is_model and directory == path) or is_record_file(file) else []
    if not sources:
        raise SpecError(
            path, None, "unsupported source; expected a .lp, .mps, .py, .json or .jsonl file, or a benchmark directory"
        )
    return sorted(sources, key=lambda source: re.sub(r"\d+", lambda match: match[0].zfill(20), os.fspath(source)))


def _iterate_problems(source: Path, description: str | None) -> Iterator[tuple[str, Callable[[Solver], SpecDraft]]]:
    """Yield the location and the converter function of each problem in `source`."""
    if source.is_dir() and (convert := find_converter(source)):
        yield str(source), partial(convert, source)
    elif source.suffix.lower() in RECORD_SUFFIXES:
        for line, key, record in iterate_records(source):
            record_id = key or get_record_id(record, str(line))
            suffix = f" ({record_id})" if isinstance(record, dict) else ""
            yield f"{source}:{line}{suffix}", partial(convert_record, source, record_id, record)
    else:
        yield str(source), partial(_convert_model, source, description)


def _find_description(path: Path) -> Path | None:
    path = strip_gzip_suffix(path)
    return next((file for suffix in _DESCRIPTION_SUFFIXES if (file := path.with_suffix(suffix)).is_file()), None)


def _convert_model(path: Path, description: str | None, solver: Solver) -> SpecDraft:
    stem = strip_gzip_suffix(path).stem
    if description is None:
        description = read_text_file(file) if (file := _find_description(path)) else ""
    if not description.strip():
        raise ValueError(f"missing description; pass --description, or create {stem}.md in the same directory")
    is_script = path.suffix.lower() == ".py"
    # pytest would import a script with a name such as `test_plan.py` or `conftest.py`.
    reference = f"{stem}/reference.py" if is_script else path.name
    keys = {"source": path.name, "description": description, "reference": reference}
    draft = SpecDraft(stem, keys, {reference: path.read_bytes()})
    for name in _find_script_data(path) if is_script else ():
        is_public = Path(name).name in description
        add_data_file(draft, name, (path.parent / name).read_bytes(), reference_only=not is_public)
        draft.notes += [] if is_public else [f"the description does not name {name}, so only the reference can read it"]
    mark_auxiliary_variables(draft, load_draft(draft, solver).references[0].model)
    return draft


def _find_script_data(path: Path) -> list[str]:
    """Return the data files that the script at `path` references, in its directory or a direct subdirectory."""
    nodes = ast.walk(tree) if (tree := parse_python(read_text_file(path))) else ()
    literals = (node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str))
    names = {re.split(r"[/\\]", text)[-1] for text in literals if text.lower().endswith(DATA_SUFFIXES)}
    files = (file for pattern in ("*", "[!.]*/*") for file in sorted(path.parent.glob(pattern)) if names)
    return [file.relative_to(path.parent).as_posix() for file in files if file.name in names and file.is_file()]
