"""Helpers for the benchmark importers: attribution, labels, and validation of a reference against its label."""

import math
import re
from decimal import Decimal
from enum import Enum
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pytest_optfidelity.authoring.importers.draft import MissingLabelError, SpecDraft, make_spec_name
from pytest_optfidelity.equivalence.optimum_check import ExpectedOptimum
from pytest_optfidelity.errors import SpecError
from pytest_optfidelity.ir.sparse_model import Domain, Model
from pytest_optfidelity.solvers.program import SolveStatus
from pytest_optfidelity.solvers.solver import Solver
from pytest_optfidelity.spec.loaded_spec import Spec
from pytest_optfidelity.spec.loader import NoOptimumError, load_and_solve_spec
from pytest_optfidelity.spec.variants import SCRIPT_SUFFIXES
from pytest_optfidelity.util.csv_reader import find_decimal_marks

# Labels come from solvers at their default MIP gap.
_LABEL_TOLERANCE = 1e-4
# Several benchmarks use these labels for a problem with no optimum.
_PLACEHOLDER_LABELS = (-99999, -9999)
_ROUNDED_TO_INTEGER = re.compile(r"nearest (?:whole|integer|dollar|unit)", re.IGNORECASE)


class Benchmark(Enum):
    """A public benchmark. Each value is its display name and its licence or publisher."""

    MAMO = "MAMO", "CC BY-SA 4.0"
    INDUSTRYOR = "IndustryOR", "Cardinal-Operations"
    OPTMATH = "OptMATH", "Apache-2.0"
    OPTIBENCH = "OptiBench", "Apache-2.0"
    NL4OPT = "NL4Opt", "MIT"
    NLP4LP = "NLP4LP", "from the authors of OptiMUS"
    LOGIOR = "LogiOR", "ZJU-TSELab/ORThought"
    BENCH4OPT = "Bench4Opt", "MIT"
    MIPLIB_NL = "MIPLIB-NL", "CC BY-SA 4.0"

    def format_source(self, identifier: str) -> str:
        return f"{self.value[0]} ({self.value[1]}), {identifier}"

    def create_draft(self, name: str, identifier: str, description: object, **keys: Any) -> SpecDraft:
        if not (isinstance(description, str) and description.strip()):
            raise ValueError(f"the problem description must be a string, got {description!r:.40}")
        header = {"source": self.format_source(identifier), "tags": [self.name.lower(), *keys.pop("tags", ())]}
        return SpecDraft(make_spec_name(name), header | {"description": description} | keys)


def parse_label(label: object, description: str) -> Decimal | None:
    """Return the optimum `label` as a `Decimal` that preserves its precision, or None if it is not numeric."""
    if "." not in find_decimal_marks(text := str(label).strip().removeprefix("$")) or len(text) > 50:
        return None
    value = Decimal(re.sub(r"[^-+.\deE]", "", text.replace("−", "-")))
    if value in _PLACEHOLDER_LABELS or abs(value.adjusted()) > 50:
        return None
    if value != value.to_integral_value():
        return value
    # An integer label is exact, unless the description requests rounding.
    return Decimal(int(value)) if _ROUNDED_TO_INTEGER.search(description) else Decimal(f"{int(value)}.0")


def load_draft(draft: SpecDraft, solver: Solver) -> Spec:
    """Write `draft` to a temporary directory and load it. The path of a `SpecError` is relative to that directory."""
    with TemporaryDirectory() as directory:
        try:
            return load_and_solve_spec(draft.write_files(Path(directory)), solver)
        except SpecError as error:
            error.path = Path(error.path).name
            raise


def apply_label(draft: SpecDraft, label: object, solver: Solver) -> SpecDraft:
    """Validate the reference of `draft` against `label`.

    Fall back to `label` if the reference is missing or invalid.
    """
    optimum = parse_label(label, draft.keys["description"])
    cause = f"the label {label!r:.40} is not a valid optimum" if label is not None else "the label is missing"
    if draft.keys.get("reference"):
        try:
            # Half the time limit leaves a margin for slower or busy machines.
            reference = load_draft(draft, Solver(solver.name, solver.time_limit / 2)).references[0]
        except SpecError as error:
            if isinstance(error, NoOptimumError) and optimum is None:
                draft.keys["optimum"] = error.status.value
                draft.notes.append(f"the published reference is {error.status}; `optimum` is set to that status")
                return draft
            location = (
                f"line {error.line} of the reference: " if error.line and error.path != f"{draft.name}.yaml" else ""
            )
            prefix = f"the label {optimum} disagrees: " if isinstance(error, NoOptimumError) else ""
            draft.notes.append(f"{prefix}{location}{error.cause}; only the label is checked")
            cause += f", and {location}{error.cause}"
            _remove_reference(draft)
        else:
            actual = reference.optimum
            assert actual is not None
            mark_auxiliary_variables(draft, reference.model)
            if optimum is not None and ExpectedOptimum(SolveStatus.OPTIMAL, optimum).matches_value(actual):
                draft.keys["optimum"] = optimum
            elif optimum is not None and not math.isclose(actual, optimum, rel_tol=_LABEL_TOLERANCE):
                draft.keys["tags"].append("label_mismatch")
                draft.notes.append(f"the label {optimum} disagrees with the reference, whose optimum is {actual:.10g}")
            return draft
    if optimum is None:
        raise MissingLabelError(cause)
    draft.keys["optimum"] = optimum
    load_draft(draft, solver)
    return draft


def mark_auxiliary_variables(draft: SpecDraft, model: Model) -> None:
    """Mark the non-binary variables of `model` as auxiliary in `draft` if only binary variables have a cost."""
    is_binary = model.domains == Domain.BINARY
    if (
        draft.keys["reference"].lower().endswith(SCRIPT_SUFFIXES)
        and model.cost.any()
        and is_binary[model.cost != 0].all()
    ):
        columns = zip(model.columns, is_binary, strict=True)
        binary_families = {column.family for column, is_decision in columns if is_decision}
        families = dict.fromkeys(column.family for column in model.columns if not column.is_generated)
        if names := [family for family in families if family not in binary_families]:
            draft.keys["auxiliary"] = names
            draft.notes.append(f"`auxiliary` lists {', '.join(names)}, since only binary variables have a cost")


def _remove_reference(draft: SpecDraft) -> None:
    private_entries = [entry for entry in draft.keys.get("files", ()) if entry.get("reference_only")]
    draft.keys["files"] = [entry for entry in draft.keys.get("files", ()) if entry not in private_entries]
    for path in draft.keys.pop("reference"), *(entry["path"] for entry in private_entries):
        del draft.files[path]
