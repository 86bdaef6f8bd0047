"""The requirements that the answers of one test must meet."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

from pytest_optfidelity.config.terms import Requirement, Terms, Threshold
from pytest_optfidelity.equivalence.result import CALL_METRICS, Result, Verdict
from pytest_optfidelity.records.record import ContractOutcome, Record

# Prevents a solver's rounding error from violating `max = 0`.
_TOLERANCE = 1e-9


@dataclass(frozen=True, slots=True)
class Contract:
    thresholds: Mapping[str, Threshold]
    requirements: tuple[Requirement, ...]
    pass_rate: float
    # Whether no layer sets `verdict` or `pass_rate`, so that a gate that counts verdicts may replace them.
    has_default_verdict: bool

    @classmethod
    def from_layers(cls, layers: Sequence[Terms]) -> Self:
        """Merge `layers` term by term. A later layer takes precedence."""
        thresholds = {name: threshold for layer in layers for name, threshold in layer.thresholds.items()}
        requirements = next((tuple(layer.verdict) for layer in reversed(layers) if layer.verdict), None)
        pass_rate = next((layer.pass_rate for layer in reversed(layers) if layer.pass_rate is not None), None)
        is_default = requirements is None and pass_rate is None
        return cls(thresholds, requirements or ("equivalent",), 1.0 if pass_rate is None else pass_rate, is_default)

    def drop_call_thresholds(self) -> Self:
        """Return this contract without its latency and token thresholds."""
        thresholds = {name: threshold for name, threshold in self.thresholds.items() if name not in CALL_METRICS}
        return replace(self, thresholds=thresholds)

    def check_record(self, record: Record) -> Record:
        """Return the judged `record` with its contract violations, and with `accepted` set if there are none."""
        assert record.result is not None
        violations = (*self._check_requirements(record, record.result), *self._check_thresholds(record))
        return replace(record, required=self.requirements, broken=violations, accepted=not violations)

    def evaluate_samples(self, records: Sequence[Record], *, accept_timeouts: bool = False) -> ContractOutcome:
        """Evaluate the checked `records` of one test. With `accept_timeouts`, timed-out samples count as accepted."""
        rejected = [record for record in records if not (record.accepted or (accept_timeouts and record.is_timed_out))]
        if len(records) - len(rejected) >= self.pass_rate * len(records) - _TOLERANCE:
            return ContractOutcome.MET
        if self.has_default_verdict and not any(self._check_thresholds(record) for record in rejected):
            return ContractOutcome.DEFAULT_VERDICT_UNMET
        return ContractOutcome.BROKEN

    def _check_requirements(self, record: Record, result: Result) -> Iterator[str]:
        is_correct = result.verdict == Verdict.EQUIVALENT or record.matches_optimum_only_spec
        if not is_correct and "any" not in self.requirements:
            if "keeps_optimum" not in self.requirements:
                yield f"the verdict is {result.verdict}, expected equivalent"
            elif not result.keeps_optimum:
                yield (
                    f"the verdict is {result.verdict}, and the answer does not meet `keeps_optimum`: it must keep "
                    "the optimum and allow no extra decision"
                )
        elif "proved" in self.requirements and not result.proved:
            yield "the verdict is not proved, and `proved` is required"
        if "hidden_instances" in self.requirements and record.has_unjudged_instances:
            yield "the answer has the data inlined, and `hidden_instances` is required"
        if record.truncated and "any" not in self.requirements:
            yield "the token limit truncated the answer; raise --fidelity-max-tokens"

    def _check_thresholds(self, record: Record) -> list[str]:
        checks = (check_threshold(name, record.get_metric(name), limit) for name, limit in self.thresholds.items())
        return [violation for violation in checks if violation]


def check_threshold(name: str, value: float | None, threshold: Threshold) -> str | None:
    """Return a message if `value` is undefined or outside `threshold`."""
    if value is None:
        return f"{name} is undefined, so it cannot meet its threshold"
    if threshold.min is not None and not value >= threshold.min - _TOLERANCE:
        return f"{name} is {value:.6g}, below the minimum of {threshold.min:.10g}"
    if threshold.max is not None and not value <= threshold.max + _TOLERANCE:
        return f"{name} is {value:.6g}, above the maximum of {threshold.max:.10g}"
    return None
