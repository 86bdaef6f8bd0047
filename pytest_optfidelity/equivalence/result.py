"""The result types of a comparison. This module imports no third-party library."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from enum import StrEnum, auto
from typing import Any

from pytest_optfidelity.ir.assumption import Assumption
from pytest_optfidelity.ir.span import Span

JUDGED_METRICS = (
    "cons_precision",
    "cons_recall",
    "var_precision",
    "var_recall",
    "optimality_gap",
    "obj_rmse",
    "cons_rmse",
    "optimum_rmse",
)
CALL_METRICS = ("latency_s", "input_tokens", "output_tokens")
METRICS = JUDGED_METRICS + CALL_METRICS
# Suffix of the message of a harmless `objective` finding. Stored results are classified by it.
HARMLESS_SUFFIX = "which changes no decision"


class Verdict(StrEnum):
    EQUIVALENT = auto()
    DIFFERENT = auto()
    UNDECIDED = auto()
    UNREADABLE = auto()


class ProofMethod(StrEnum):
    """The method that proved equivalence. Each value is the `reason` text of the result."""

    CANONICAL_FORM = "the models have the same canonical form"
    MUTUAL_IMPLICATION = "each model implies the other"
    ENUMERATION = "the models agree on every feasible value of the decisions"
    PROJECTION = "each model implies the other, with the auxiliary variables projected out"


class UndecidedCause(StrEnum):
    """The cause of an `undecided` verdict. No cause is counted as a fault of the LLM."""

    TIME_LIMIT = auto()
    NUMERICAL_FAILURE = auto()
    # No witness and no proof was found.
    NO_PROOF = auto()
    UNMAPPED_VARIABLES = auto()
    AMBIGUOUS_ANSWER = auto()
    UNSUPPORTED = auto()
    INTERNAL_ERROR = auto()
    # The optimum is correct, and the spec has no reference model to compare with.
    NO_REFERENCE = auto()


class FindingKind(StrEnum):
    """The kind of a `Finding`. Members are declared in reporting order."""

    MISSING = auto()
    ALTERED = auto()
    DOMAIN = auto()
    OBJECTIVE = auto()
    VARIABLE = auto()
    EXTRA = auto()
    REDUNDANT = auto()
    UNREADABLE = auto()


class WitnessKind(StrEnum):
    """The kind of a `Witness`: an infeasible decision allowed, a feasible one excluded, or a wrong objective value."""

    ALLOWS = auto()
    FORBIDS = auto()
    VALUES = auto()


@dataclass(frozen=True, slots=True)
class LinearRow:
    coefficients: tuple[float, ...]
    # `<=`, `>=` or `=`, with the right-hand side as `constant`; or `min` or `max`, with the objective's offset.
    sense: str
    constant: float


@dataclass(frozen=True, slots=True)
class RowComparison:
    """The reference and answer versions of a finding's row, each with one coefficient per entry of `variables`."""

    variables: tuple[str, ...]
    reference: LinearRow | None
    answer: LinearRow | None
    omitted_count: int = 0


@dataclass(frozen=True, slots=True)
class Finding:
    kind: FindingKind
    component: str | None
    message: str
    # The reference and answer statements, each with its line number if available.
    reference: str | None = None
    reference_line: int | None = None
    answer: str | None = None
    answer_line: int | None = None
    # 1-based; the first is the visible instance.
    instance: int | None = None
    rows: RowComparison | None = None


@dataclass(frozen=True, slots=True)
class Witness:
    """Decision values, keyed by reference variable name, on which the two models disagree."""

    kind: WitnessKind
    message: str
    points: list[dict[str, float]]
    instance: int


@dataclass(frozen=True, slots=True)
class Result:
    verdict: Verdict
    proved: bool = False
    # One sentence that states the basis of the verdict.
    reason: str = ""
    objective_value: float | None = None
    # The `SolveStatus` value of the answer on the visible instance.
    status: str | None = None
    metrics: Mapping[str, float | None] = field(default_factory=lambda: dict.fromkeys(JUDGED_METRICS))
    findings: tuple[Finding, ...] = ()
    witness: Witness | None = None
    keeps_optimum: bool = False
    instances_judged: int = 0
    instance_verdicts: tuple[Verdict, ...] = ()
    # The value of `keeps_optimum` for each instance.
    instances_kept: tuple[bool, ...] = ()
    # The name of the spec's alternative reference that the answer was closest to; None for the main one.
    alternative: str | None = None
    notes: tuple[str, ...] = ()
    assumptions: tuple[Assumption, ...] = ()
    # The formulas of a math answer and the text that was skipped, with their offsets in the answer.
    spans: tuple[Span, ...] = ()
    undecided_cause: UndecidedCause | None = None
    # Whether `objective_value` equals the reference's optimum; None if it is missing for a reason other than the
    # answer.
    optimum_correct: bool | None = None
    reward: float | None = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "reward", self._compute_reward())

    def _compute_reward(self) -> float | None:
        """Return 1 for `equivalent`, 0.1 to 0.8 for `different`, 0 for `unreadable` and None for `undecided`."""
        if self.verdict != Verdict.DIFFERENT:
            return {Verdict.EQUIVALENT: 1.0, Verdict.UNREADABLE: 0.0}.get(self.verdict)
        overlap = (self.metrics.get("cons_precision") or 0) * (self.metrics.get("cons_recall") or 0)
        return round(0.1 + 0.3 * overlap + 0.2 * bool(self.optimum_correct) + 0.2 * self.keeps_optimum, 6)

    def to_dict(self) -> dict[str, Any]:
        """Return the fields as JSON types: lists for tuples, and strings for enum members."""
        return asdict(self, dict_factory=lambda items: {key: _convert_to_json_type(value) for key, value in items})


def _convert_to_json_type(value: object) -> object:
    if isinstance(value, tuple):
        return [_convert_to_json_type(item) for item in value]
    return value.value if isinstance(value, StrEnum) else value
