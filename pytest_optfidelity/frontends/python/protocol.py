"""The JSON messages exchanged between the reader and the script process."""

from dataclasses import dataclass, field
from enum import StrEnum, auto
from typing import Any

# A coefficient and the column indices that it multiplies: none for a constant, two for a product.
Term = tuple[float, tuple[int, ...]]
Expression = list[Term]

BUILD_FUNCTION_NAME = "build_model"
JOB_FILE = ".optfidelity-job"
REPORT_FILE = ".optfidelity-report"


class FailureKind(StrEnum):
    # The script raised an exception.
    RAISED = auto()
    # The script exceeded a limit of the sandbox.
    LIMIT = auto()
    # The script is invalid or truncated, or builds no model.
    MALFORMED = auto()
    # The model has a construct that the adapter cannot export.
    UNSUPPORTED = auto()
    AMBIGUOUS = auto()


@dataclass
class ScriptJob:
    source: str
    is_unterminated: bool
    # The argument of the script's `build_model`. If None, the script runs as a program.
    data: dict[str, Any] | None
    # The sets in `data` whose members are tuples, which JSON turns into lists.
    tuple_set_names: list[str] = field(default_factory=list)


@dataclass
class RangeConstraint:
    """The constraint `lower <= expression + max(max_operands) <= upper`."""

    expression: Expression
    lower: float
    upper: float
    max_operands: list[Expression] = field(default_factory=list)


@dataclass
class Disjunction:
    """A disjunction: if `guard`, a sum of binary literals, is 0, all ranges of one alternative must be satisfied."""

    alternatives: list[list[RangeConstraint]]
    guard: Expression


@dataclass
class CapturedVariable:
    is_integer: bool
    lower: float
    upper: float


@dataclass
class ModelStructure:
    """A model without names, so that `==` compares only its variables, constraints and objective."""

    variables: list[CapturedVariable] = field(default_factory=list)
    constraints: list[Disjunction] = field(default_factory=list)
    objective: Expression = field(default_factory=list)
    maximize: bool = False


@dataclass
class SourceLabel:
    """The name, index and source line of a variable or a constraint in the script."""

    family: str
    line: int | None
    name: str = ""
    index: tuple[int | str, ...] = ()
    description: str = ""
    # Created by the library or by the adapter, and not declared by the script.
    is_generated: bool = False


@dataclass
class CapturedModel:
    structure: ModelStructure
    variable_labels: list[SourceLabel]
    constraint_labels: list[SourceLabel]
    objective_line: int | None
    # The library's default lower bound.
    default_lower: float
    notes: list[str]


@dataclass
class ScriptFailure:
    kind: FailureKind
    cause: str
    line: int | None = None
