"""Serializes and deserializes gates.json, which stores the gate results of a run."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from hashlib import sha256
from pathlib import Path

from pandas import DataFrame
from pydantic import TypeAdapter

from pytest_optfidelity.errors import SpecError
from pytest_optfidelity.gates.gate import Gate
from pytest_optfidelity.util.files import read_text_file
from pytest_optfidelity.util.text import escape_control_characters

GATES_VERSION = 1


def serialize_gates(gates: Sequence[Gate], table: DataFrame) -> str:
    stored = {"version": GATES_VERSION, "results": _hash_results(table), "gates": list(map(asdict, gates))}
    return json.dumps(stored, indent=2) + "\n"


def read_gates(path: Path, table: DataFrame) -> list[Gate] | None:
    """Return the gates in `path`, or None if they were evaluated on results other than `table`."""
    try:
        stored = json.loads(read_text_file(path))
        if stored["version"] != GATES_VERSION:
            cause = f"has format version {stored['version']}, expected {GATES_VERSION}; upgrade pytest-optfidelity"
            raise SpecError(path, None, cause)
        gates = TypeAdapter(list[Gate]).validate_python(stored["gates"])
        return None if gates and stored["results"] != _hash_results(table) else gates
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        cause = f"is not a valid gates file ({type(error).__name__}); delete it to build the report without gates"
        raise SpecError(path, None, cause) from None


def _hash_results(table: DataFrame) -> str:
    """Return a SHA-256 digest of the test IDs and outcomes in `table`, independent of row order."""
    rows = table[["problem", "llm", "prompt", "sample", "outcome", "verdict"]].to_numpy().tolist()
    lines = sorted("\t".join(map(str, row)) for row in rows)
    return sha256(escape_control_characters("\n".join(lines)).encode()).hexdigest()
