"""The record of one answer, which is one line of results.jsonl. Field names are the stored keys."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from enum import StrEnum, auto
from hashlib import sha256
from typing import Any, NamedTuple

from pydantic import FiniteFloat

from pytest_optfidelity.config.terms import Requirement
from pytest_optfidelity.equivalence.result import (
    HARMLESS_SUFFIX,
    METRICS,
    Finding,
    FindingKind,
    Result,
    UndecidedCause,
    Verdict,
)

RECORD_VERSION = 1

JsonObject = dict[str, Any]
MetricValues = Mapping[str, int | FiniteFloat | None]


class Outcome(StrEnum):
    """A pytest outcome. Members are declared in order of decreasing severity."""

    ERROR = auto()
    FAILED = auto()
    XFAILED = auto()
    XPASSED = auto()
    PASSED = auto()


class ContractOutcome(StrEnum):
    """The outcome of checking a test's samples against its contract, independent of any baseline."""

    MET = auto()
    # Unmet, but the test is an expected failure.
    WAIVED = auto()
    # Only the default verdict is unmet. A baseline that contains the test replaces that requirement.
    DEFAULT_VERDICT_UNMET = auto()
    BROKEN = auto()


class TestId(NamedTuple):
    problem: str
    llm: str
    prompt: str

    def __str__(self) -> str:
        return "::".join(self)


@dataclass(frozen=True, slots=True)
class Record:
    problem: str
    llm: str
    prompt: str
    sample: int = 0
    difficulty: str | None = None
    tags: tuple[str, ...] = ()
    outcome: Outcome = Outcome.ERROR
    test_outcome: Outcome = Outcome.ERROR
    contract_outcome: ContractOutcome = ContractOutcome.MET
    accepted: bool = False
    run_stopped: bool = False
    # Whether `--lf` or `--stepwise` ran only some of the project's tests.
    rerun: bool = False
    error: str | None = None
    # One message for each contract term that the answer violates.
    broken: tuple[str, ...] = ()
    required: tuple[Requirement, ...] = ()
    # The run's `suite` thresholds, which `optfidelity compare` applies too.
    suite: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    # None after an error. Its fields are stored at the top level.
    result: Result | None = None
    metrics: MetricValues = field(default_factory=lambda: dict.fromkeys(METRICS))
    custom_metrics: MetricValues = field(default_factory=dict)
    answer: str | None = None
    truncated: bool = False
    vote: Mapping[str, int] | None = None
    calls: tuple[JsonObject, ...] = ()
    instances: int | None = None
    components: tuple[str, ...] = ()
    reference_model: JsonObject | None = None
    answer_model: JsonObject | None = None
    spec_hash: str | None = None
    prompt_hash: str | None = None
    judging: JsonObject = field(default_factory=dict)
    optfidelity_version: str | None = None
    versions: Mapping[str, str] = field(default_factory=dict)
    # Keys that a later release or a user's script added.
    extra: JsonObject = field(default_factory=dict)

    @property
    def test_id(self) -> TestId:
        return TestId(self.problem, self.llm, self.prompt)

    @property
    def sort_key(self) -> tuple[str, str, str, int]:
        return self.llm, self.problem, self.prompt, self.sample

    @property
    def verdict(self) -> Verdict | None:
        return self.result.verdict if self.result else None

    @property
    def has_unjudged_instances(self) -> bool:
        """Return whether the spec has hidden instances on which the answer could not be judged."""
        return self.result is not None and 0 < self.result.instances_judged < (self.instances or 0)

    @property
    def matches_optimum_only_spec(self) -> bool:
        """Return whether the answer's optimum matches that of a spec without a reference model."""
        return self.result is not None and self.result.undecided_cause == UndecidedCause.NO_REFERENCE

    @property
    def is_timed_out(self) -> bool:
        """Return whether the time limit prevented a verdict, or the metrics of an equivalent answer."""
        if self.result is None:
            return False
        is_unsolved = self.verdict == Verdict.EQUIVALENT and self.result.status == "limit"
        return is_unsolved or self.result.undecided_cause == UndecidedCause.TIME_LIMIT

    @property
    def limit_reason(self) -> str | None:
        """Return a message for the time or token limit that made the result incomplete, if any."""
        if self.result is None:
            return None
        if self.is_timed_out:
            seconds = self.judging.get("time_limit")
            return f"the time limit{f' of {seconds:g} s' if seconds else ''} was reached (--fidelity-time-limit)"
        if self.truncated:
            return "the token limit was reached (--fidelity-max-tokens)"
        if self.verdict == Verdict.UNDECIDED:
            return f"the verdict is undecided{f' ({cause})' if (cause := self.result.undecided_cause) else ''}"
        return None

    @property
    def inconclusive_reason(self) -> str | None:
        return None if self.accepted else self.limit_reason

    def get_metric(self, name: str) -> float | None:
        return self.metrics.get(name, self.custom_metrics.get(name))

    def get_faults(self) -> list[Finding]:
        """Return the findings, except redundant statements and a rescaled objective."""
        findings = self.result.findings if self.result else ()
        return [item for item in findings if item.kind != FindingKind.REDUNDANT and HARMLESS_SUFFIX not in item.message]

    def drop_texts(self) -> Record:
        """Return a compact copy with the fields that gates and statistics use. Texts are replaced by their hashes."""
        last_call = {key: self.calls[-1].get(key) for key in ("model", "parameters")} if self.calls else {}
        findings = tuple(
            Finding(item.kind, item.component, item.message, instance=item.instance) for item in self.get_faults()
        )
        return replace(
            self,
            answer=self.answer and hash_json(self.answer),
            calls=({**last_call, "hash": hash_json(self.calls)},) if self.calls else (),
            result=self.result and replace(self.result, witness=None, findings=findings, spans=()),
            reference_model=None,
            answer_model=None,
        )

    def to_dict(self) -> JsonObject:
        stored: JsonObject = {"version": RECORD_VERSION}
        for name in _FIELD_NAMES:
            value = getattr(self, name)
            if name == "result":
                stored |= value.to_dict() if value else _EMPTY_RESULT
            elif name != "extra":
                stored[name] = list(value) if isinstance(value, tuple) else value
        return stored | self.extra

    def to_json(self) -> str:
        """Serialize the record on one line. NaN and infinity become null."""
        try:
            return json.dumps(self.to_dict(), allow_nan=False)
        except ValueError:
            return json.dumps(parse_json(json.dumps(self.to_dict())))


_FIELD_NAMES = [record_field.name for record_field in fields(Record)]
_EMPTY_RESULT: JsonObject = {item.name: [] if item.default == () else None for item in fields(Result)}


def parse_json(text: str) -> Any:
    """Parse the JSON `text`, converting NaN and infinity to None."""
    return json.loads(text, parse_constant=lambda _: None)


def hash_json(value: object) -> str:
    return sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]


def group_by_test(records: Iterable[Record]) -> dict[TestId, list[Record]]:
    groups = defaultdict(list)
    for record in records:
        groups[record.test_id].append(record)
    return dict(groups)
