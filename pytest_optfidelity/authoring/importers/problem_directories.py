"""Imports benchmarks that have one directory for each problem: NLP4LP, LogiOR, Bench4Opt and MIPLIB-NL."""

import json
import re
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from pytest_optfidelity.authoring.importers.benchmarks import Benchmark, apply_label
from pytest_optfidelity.authoring.importers.draft import SpecDraft
from pytest_optfidelity.errors import SpecError
from pytest_optfidelity.solvers.solver import Solver
from pytest_optfidelity.util.files import read_text_file

# pytest would import or collect a file with another suffix, outside the sandbox.
DATA_SUFFIXES = (".csv", ".tsv", ".xlsx", ".json", ".txt", ".dat")
_MAX_INLINE_VALUE_COUNT = 2000
_SET_NAMES = "IJKLPQRS"


def add_data_file(draft: SpecDraft, name: str, content: bytes, **options: object) -> None:
    """Add `content` to the `files` of `draft`, for scripts to open as `name`."""
    path = f"{draft.name}/{name}{'' if name.lower().endswith(DATA_SUFFIXES) else '.txt'}"
    draft.files[path] = content
    draft.keys.setdefault("files", []).append(
        {"path": path, "name": name} | {key: value for key, value in options.items() if value}
    )


def find_converter(directory: Path) -> Callable[[Path, Solver], SpecDraft] | None:
    """Return the converter for the problem in `directory`, or None if its layout matches no supported benchmark."""
    names = {path.name for path in directory.iterdir()}
    if "description.txt" in names and names & {"problem_info.json", "parameters.json", "solution.json"}:
        return _convert_nlp4lp
    converters = {"wp.txt": _convert_bench4opt, "question.txt": _convert_logior, "instance.json": _convert_miplib_nl}
    return next((converter for name, converter in converters.items() if name in names), None)


def _convert_logior(directory: Path, solver: Solver) -> SpecDraft:
    draft = _create_draft(Benchmark.LOGIOR, directory, _read_text(directory, "question.txt"))
    _add_script(draft, _read_text(directory, "code.py"))
    return apply_label(draft, _read_json(directory, "answer.json").get("obj"), solver)


def _convert_nlp4lp(directory: Path, solver: Solver) -> SpecDraft:
    draft = _create_draft(Benchmark.NLP4LP, directory, description := _read_text(directory, "description.txt"))
    # The published scripts open their data files by absolute path.
    script = _read_text(directory, "optimus_code.py") or _read_text(directory, "optimus-code.py")
    _add_script(draft, re.sub(r"""(?<=["'])[^"'\n]*[/\\](?=parameters\.json["'])""", "", script))
    if data_text := _read_text(directory, "parameters.json"):
        # Some descriptions include the data, and others only declare its symbols.
        stated_numbers = _find_numbers(re.sub(r"(?<=\d),(?=\d{3})", "", description))
        numbers = _find_numbers(data_text) - {0, 1}
        is_stated = 3 * sum(bool({number, round(100 * number, 6)} & stated_numbers) for number in numbers) >= len(
            numbers
        )
        add_data_file(draft, "parameters.json", data_text.encode(), reference_only=is_stated)
        if not is_stated:
            entries = _read_json(directory, "problem_info.json").get("parameters")
            entries = entries if isinstance(entries, dict) else {}
            descriptions = {
                name: entry.get("description") for name, entry in entries.items() if isinstance(entry, dict)
            }
            draft.keys |= _convert_parameters(_read_json(directory, "parameters.json"), descriptions)
    return apply_label(draft, _read_json(directory, "solution.json").get("objective"), solver)


def _convert_bench4opt(directory: Path, solver: Solver) -> SpecDraft:
    draft = _create_draft(Benchmark.BENCH4OPT, directory, description := _read_text(directory, "wp.txt"))
    if model_text := _read_text(directory, "model.lp"):
        draft.keys["reference"] = f"{draft.name}/model.lp"
        draft.files[draft.keys["reference"]] = model_text.encode()
    else:
        _add_script(draft, _read_text(directory, "code.txt"))
    if data_text := _read_text(directory, "data.json"):
        add_data_file(draft, "data.json", data_text.encode(), about="the parameters, as one JSON object")
        descriptions = dict(
            re.findall(r"""^\s*['"](\w+)['"]: *['"]([^;\n]*?)(?:;|['"],?$)""", description, re.MULTILINE)
        )
        draft.keys |= _convert_parameters(_read_json(directory, "data.json"), descriptions)
    return apply_label(draft, None, solver)


def _convert_miplib_nl(directory: Path, solver: Solver) -> SpecDraft:
    instance = _read_json(directory, "instance.json")
    draft = _create_draft(Benchmark.MIPLIB_NL, directory, template := instance.get("abstract_problem"))
    parameters, files = (
        value if isinstance(value := instance.get(key), dict) else {} for key in ("parameters", "files")
    )
    description = re.sub(r"\{(\w+)\}", lambda match: str(parameters.get(match[1], match[0])), str(template))
    values = [f"- {name} = {value}" for name, value in parameters.items() if f"{{{name}}}" not in str(template)]
    draft.keys["description"] = "\n".join([description, "\nParameters:" if values else "", *values])
    for key, entry in files.items():
        if not (isinstance(entry, dict) and isinstance(entry.get("path"), str)):
            raise ValueError(f"missing key `path` in `files.{key}` of instance.json")
        name = str(PurePosixPath(entry["path"]))
        add_data_file(
            draft, name, _resolve_contained_path(directory, name).read_bytes(), about=str(entry.get("description", ""))
        )
    if script := _read_text(directory, "solve.py") or _read_text(directory, "solver.py"):
        _add_script(draft, script)
        listed_names = {entry["name"] for entry in draft.keys.get("files", ())}
        for path in sorted(directory.glob("data/*")):
            if path.is_file() and (name := f"data/{path.name}") not in listed_names:
                add_data_file(draft, name, _resolve_contained_path(directory, name).read_bytes(), reference_only=True)
        # The scripts open instance.json under either name, and expect a directory for the solver's log.
        for name in "instance.json", "problem.json", "logs/log.txt":
            content = b"" if name.startswith("logs") else _read_text(directory, "instance.json").encode()
            add_data_file(draft, name, content, reference_only=True)
    return apply_label(draft, instance.get("optimal_value"), solver)


def _create_draft(benchmark: Benchmark, directory: Path, description: object) -> SpecDraft:
    identifier = directory.resolve().name
    name = re.sub(r"[^\w-]+|_(?=\W)", "_", identifier).replace("__", "_").replace("__", "_").strip("_")
    return benchmark.create_draft(f"{benchmark.name.lower()}_{name}", f"problem {identifier}", description)


def _add_script(draft: SpecDraft, script: str) -> None:
    """Set `script` as the reference of `draft`.

    The file suffix is not .py, so that tools do not import untrusted code.
    """
    if script.strip():
        draft.keys["reference"] = f"{draft.name}/reference.py.txt"
        draft.files[draft.keys["reference"]] = script.encode()


def _resolve_contained_path(directory: Path, name: str) -> Path:
    path = directory / name
    if PurePosixPath(name).is_absolute() or ".." in path.relative_to(directory).parts:
        raise ValueError(f"the path `{name}` is outside the problem directory")
    if path.is_symlink() or not path.resolve().is_relative_to(directory.resolve()):
        raise ValueError(f"`{name}` is a symbolic link; only regular files are imported")
    return path


def _read_text(directory: Path, name: str) -> str:
    """Return the text of the file `name` in `directory`, or an empty string if it does not exist."""
    return read_text_file(path) if (path := _resolve_contained_path(directory, name)).exists() else ""


def _read_json(directory: Path, name: str) -> dict[str, Any]:
    try:
        value = json.loads(_read_text(directory, name).strip() or "{}")
    except (json.JSONDecodeError, RecursionError) as error:
        raise SpecError(directory / name, getattr(error, "lineno", None), "invalid JSON") from None
    return value if isinstance(value, dict) else {}


def _find_numbers(text: str) -> set[float]:
    return set(map(float, re.findall(r"\d+(?:\.\d+)?", text)))


def _convert_parameters(data: dict[str, Any], descriptions: dict[str, Any]) -> dict[str, Any]:
    """Return the spec keys for `data`, with one set per axis length.

    Return no keys unless all values are small arrays.
    """
    set_names: dict[int, str] = {}
    free_names = [name for name in _SET_NAMES if name not in data]
    parameters, value_count = {}, 0
    for name, value in data.items():
        try:
            array = np.array(value)
        except ValueError:
            return {}
        is_numeric = array.dtype.kind in "if" and array.size and np.isfinite(array).all()
        if not (is_numeric and re.fullmatch(r"[^\W\d_]\w*", name)) or len({*set_names, *array.shape}) > len(free_names):
            return {}
        axes = ",".join(
            set_names.get(size) or set_names.setdefault(size, free_names[len(set_names)]) for size in array.shape
        )
        parameters[f"{name}[{axes}]" if axes else name] = str(descriptions.get(name) or name.replace("_", " "))
        value_count += array.size
    if not 0 < value_count <= _MAX_INLINE_VALUE_COUNT:
        return {}
    sets = {name: f"the positions along an axis of length {size}" for size, name in set_names.items()}
    instance = {name: size for size, name in set_names.items()} | data
    return {"sets": sets, "parameters": parameters, "instances": [{"data": instance}]}
