"""The result of judging an answer on one instance."""

from dataclasses import dataclass, field

from pytest_optfidelity.equivalence.diagnostics.findings import ComponentCounts
from pytest_optfidelity.equivalence.result import Finding, UndecidedCause, Verdict, Witness


@dataclass
class InstanceResult:
    verdict: Verdict
    reason: str
    cause: UndecidedCause | None = None
    findings: list[Finding] = field(default_factory=list)
    counts: ComponentCounts | None = None
    witness: Witness | None = None
    # The reference's optimum, and the answer's in the reference's scale.
    optima: tuple[float | None, float | None] = (None, None)
    # Whether it is proved that the answer allows no extra decision, and matches the reference's objective values.
    is_restriction: bool = False
    obj_rmse: float | None = None
    cons_rmse: float | None = None
