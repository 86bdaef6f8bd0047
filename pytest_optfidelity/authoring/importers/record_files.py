"""Imports benchmarks that are one JSON or JSON Lines file: MAMO, IndustryOR, OptMATH, OptiBench and NL4Opt."""

import json
import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import permutations
from pathlib import Path
from typing import Any

from pytest_optfidelity.authoring.importers.benchmarks import Benchmark, apply_label
from pytest_optfidelity.authoring.importers.draft import MissingLabelError, SpecDraft, make_spec_name
from pytest_optfidelity.errors import SpecError
from pytest_optfidelity.ir.word_similarity import extract_concepts
from pytest_optfidelity.solvers.solver import Solver
from pytest_optfidelity.util.files import read_text_file

RECORD_SUFFIXES = (".json", ".jsonl")
_DESCRIPTION_KEYS = ("en_question", "Question", "question", "description")
_RECORD_KEY = re.compile(rb'"(?:en_question|[Qq]uestion|document)"\s*:')
_SEPARATOR = re.compile(r"[\s,]*")
_OBJECTIVE_WORD = re.compile(r"\b(?:total|m(?:ax|in)(?:im\w+)?|optimal|objective|overall)\b", re.IGNORECASE)
# The digits of a label determine its tolerance, so floats are kept as text.
_DECODER = json.JSONDecoder(parse_float=str, strict=False)


def is_record_file(path: Path) -> bool:
    if path.suffix.lower() not in RECORD_SUFFIXES or not path.is_file():
        return False
    with path.open("rb") as file:
        return bool(_RECORD_KEY.search(file.read(20_000)))


def iterate_records(path: Path) -> Iterator[tuple[int, str | None, object]]:
    """Yield `(line, key, value)` for each record in `path`. The value of a malformed record is a `ValueError`."""
    if not (text := read_text_file(path)).strip():
        raise SpecError(path, None, "the file is empty")
    if path.suffix.lower() == ".json" and text.lstrip().startswith("["):
        values = _iterate_array(text)
    else:
        is_single_object = path.suffix.lower() == ".json" and text.lstrip().partition("\n")[0].strip() == "{"
        lines = enumerate([text] if is_single_object else text.split("\n"), 1)
        values = ((number, _decode_line(line)) for number, line in lines if line.strip())
    for line, value in values:
        if isinstance(value, dict) and value and all(isinstance(record, dict) for record in value.values()):
            yield from ((line, key, record) for key, record in value.items())
        else:
            yield line, None, value


def _decode_line(line: str) -> object:
    try:
        return _DECODER.decode(line)
    except (ValueError, RecursionError) as error:
        return ValueError(f"the line is not valid JSON: {getattr(error, 'msg', error)}")


def _iterate_array(text: str) -> Iterator[tuple[int, object]]:
    """Yield `(line, value)` for each element of the JSON array `text`.

    After a syntax error, resume at the next record.
    """
    first_key = re.search(r'\{\s*("\w+")', text)
    record_start = re.compile(r"\{\s*" + (first_key[1] if first_key else '"'))
    offset = counted_offset = text.index("[") + 1
    line = text.count("\n", 0, offset) + 1
    while (offset := _SEPARATOR.match(text, offset).end()) < len(text) and text[offset] != "]":  # type: ignore[union-attr]
        line, counted_offset = line + text.count("\n", counted_offset, offset), offset
        try:
            value, offset = _DECODER.raw_decode(text, offset)
        except (ValueError, RecursionError) as error:
            yield line, ValueError(f"the record is not valid JSON: {error}")
            offset = match.start() if (match := record_start.search(text, offset + 1)) else len(text)
        else:
            yield line, value


def get_record_id(record: object, default: str) -> str:
    identifiers = (record.get(key) for key in ("id", "index")) if isinstance(record, dict) else ()
    return next((str(identifier) for identifier in identifiers if isinstance(identifier, int | str)), default)


def convert_record(path: Path, record_id: str, record: Any, solver: Solver) -> SpecDraft:
    if isinstance(record, ValueError):
        raise record
    if not (isinstance(record, dict) and record):
        raise ValueError(f"expected a JSON object, got {record!r:.40}")
    name, identifier = f"{path.stem}_{record_id}", f"{path.name}, problem {record_id}"
    if not (description_key := next((key for key in _DESCRIPTION_KEYS if key in record), None)):
        if not record.keys() & {"document", "obj_declaration", "const_declarations"}:
            raise ValueError(
                f"missing description: expected one of the keys {', '.join(_DESCRIPTION_KEYS)} or document"
            )
        from pytest_optfidelity.authoring.importers.nl4opt import convert_nl4opt_record

        return convert_nl4opt_record(make_spec_name(name), identifier, record, solver)
    if str(record.get("Category", "optimization")).lower() != "optimization":
        raise MissingLabelError(f"unsupported `Category` {record['Category']!r:.40}; expected optimization")
    difficulty, kind = str(record.get("difficulty")).lower(), str(record.get("Type") or record.get("type"))
    draft = _identify_benchmark(path, record).create_draft(
        name,
        identifier,
        record[description_key],
        difficulty=difficulty if difficulty in ("easy", "medium", "hard") else None,
        tags=[kind.replace("-", "_")] if re.fullmatch(r"[a-z][a-z_-]+", kind) else [],
    )
    label = next((record[key] for key in ("en_answer", "Answer", "answer", "ground_truth") if key in record), None)
    if isinstance(record.get("results"), dict):
        label = _select_objective(record["results"], record[description_key])
    return apply_label(draft, label, solver)


def _identify_benchmark(path: Path, record: dict[str, Any]) -> Benchmark:
    """Return the benchmark named in `path`, or else the benchmark that matches the keys of `record`."""
    file_name = re.sub(r"[\W_]", "", path.stem).upper()
    keys = {
        "ground_truth": Benchmark.LOGIOR,
        "Question": Benchmark.MAMO,
        "results": Benchmark.OPTIBENCH,
        "difficulty": Benchmark.INDUSTRYOR,
    }
    candidates = [
        *(item for item in Benchmark if item.name in file_name),
        *(keys[key] for key in keys if key in record),
    ]
    return candidates[0] if candidates else Benchmark.OPTMATH


def _select_objective(results: dict[str, object], description: str) -> object:
    """Return the objective value from OptiBench's `results`, which also contain variable values."""
    names = list(results)
    objective_concepts = extract_concepts(
        " ".join(re.findall(r"m(?:ax|in)imi[sz]\w+ ([^.?,\n]{1,80})", description.lower()))
    )
    # Of the last two results, only the last one may match the objective in the description.
    is_objective = [
        bool(objective_concepts & (extract_concepts(name) - extract_concepts(other)))
        for name, other in permutations(names[-2:], 2)
    ]
    if (
        len(names) > 1
        and not _OBJECTIVE_WORD.search(names[-1])
        and is_objective != [False, True]
        and _have_common_name_prefix(*names[-2:])
    ):
        # The last result is one of a series of variables.
        names = [
            name for name in names if _OBJECTIVE_WORD.search(name) and not _have_common_name_prefix(name, names[-1])
        ]
        if len(names) != 1:
            raise MissingLabelError("no key of `results` identifies the objective value")
    elif len(names) > 1 and re.match(r"(?:the )?new\b", names[-1], re.IGNORECASE):
        raise MissingLabelError(
            f"`results` contains the optima of multiple scenarios, such as `{names[-1]}`; expected one optimum"
        )
    return results[names[-1]] if names else None


def _have_common_name_prefix(first: str, second: str) -> bool:
    """Return whether `first` and `second` differ only in their last words, as in `Tons of oats`, `Tons of rye`."""
    first_words, second_words = (name.lower().removeprefix("the ").split() for name in (first, second))
    if first_words[:2] == second_words[:2] and len(first_words) > 2:
        return True
    return len(first_words) == len(second_words) and SequenceMatcher(None, first.lower(), second.lower()).ratio() > 0.9
