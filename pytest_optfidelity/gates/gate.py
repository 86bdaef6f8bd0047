"""The result of a gate on a whole run. Field names are the keys of gates.json."""

from collections.abc import Iterable
from dataclasses import dataclass

from pytest_optfidelity.gates.proportion import Proportion
from pytest_optfidelity.records.record import Outcome

BASELINE_GATE = "baseline"
RUN_STOPPED_MESSAGE = "the run stopped before all tests completed"
_MAX_NAME_COUNT = 5


@dataclass(frozen=True, slots=True)
class ProblemChange:
    """The proportion of correct answers of one test, in the baseline and in the current run."""

    problem: str
    llm: str
    prompt: str
    before: Proportion
    after: Proportion
    # Whether this decrease alone fails the gate.
    collapsed: bool = False


@dataclass(frozen=True, slots=True)
class FamilyChange:
    """The proportion of one test's answers with a fault in `component`, in the baseline and in the current run."""

    problem: str
    llm: str
    prompt: str
    component: str
    before: Proportion
    after: Proportion


@dataclass(frozen=True, slots=True)
class BaselineComparison:
    # The proportions of correct answers over all paired tests.
    before: Proportion
    after: Proportion
    pairs: int
    p_value: float | None
    # Each is sorted by decreasing size of the change.
    worse: tuple[ProblemChange, ...] = ()
    better: tuple[ProblemChange, ...] = ()
    worse_families: tuple[FamilyChange, ...] = ()
    better_families: tuple[FamilyChange, ...] = ()
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Gate:
    # `baseline`, or the name of a suite threshold such as `mean_cons_recall`.
    name: str
    outcome: Outcome
    message: str
    comparison: BaselineComparison | None = None


def format_names(items: Iterable[object]) -> str:
    """Return the first few of the sorted `items` as a comma-separated string, with the count of omitted items."""
    names = sorted(set(map(str, items)))
    omitted_count = len(names) - _MAX_NAME_COUNT
    return ", ".join(names[:_MAX_NAME_COUNT]) + (f" and {omitted_count} more" if omitted_count > 0 else "")
