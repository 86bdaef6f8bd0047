"""The gate that compares a run with a baseline."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

from pytest_optfidelity.equivalence.result import Verdict
from pytest_optfidelity.gates.baseline_file import SampleEntry, TestEntries
from pytest_optfidelity.gates.gate import (
    BASELINE_GATE,
    RUN_STOPPED_MESSAGE,
    BaselineComparison,
    FamilyChange,
    Gate,
    ProblemChange,
    format_names,
)
from pytest_optfidelity.gates.pairing import PairedTest
from pytest_optfidelity.gates.proportion import Proportion, sum_proportions
from pytest_optfidelity.gates.regression import RegressionEvidence, Stratum, detect_regression
from pytest_optfidelity.records.record import ContractOutcome, Outcome

_Counter = Callable[[PairedTest], Stratum]
_UNMET_OUTCOMES = ContractOutcome.DEFAULT_VERDICT_UNMET, ContractOutcome.BROKEN


def evaluate_baseline_gate(baseline: TestEntries, current: TestEntries, *, require_all_problems: bool = False) -> Gate:
    """Compare the run `current` with `baseline`, and return the `Gate` result.

    With `require_all_problems`, `current` must contain every baseline problem of each of its LLMs and prompts.
    """
    if cause := _find_input_error(baseline, current, require_all_problems):
        return Gate(BASELINE_GATE, Outcome.ERROR, f"{cause}; the comparison was skipped")
    stored_pairs = [
        PairedTest.from_entries(key, baseline[key], current[key]) for key in sorted(current) if key in baseline
    ]
    pairs = [pair.apply_current_verdicts() for pair in stored_pairs]
    notes = tuple(_generate_notes(stored_pairs, baseline, current))
    views = _select_views(pairs)
    gates = [_compare_pairs(view, subject, len(views), notes) for subject, view in views.items()]
    if failed_gate := next((gate for gate in gates if gate.outcome == Outcome.FAILED), None):
        return failed_gate
    unpaired = [
        key for key, entry in current.items() if key not in baseline and entry.contract_outcome in _UNMET_OUTCOMES
    ]
    if unpaired:
        message = f"tests that are not in the baseline do not meet their contract: {format_names(unpaired)}"
        return replace(gates[0], outcome=Outcome.FAILED, message=message)
    if cause := _find_judging_error(stored_pairs) or _find_power_error(pairs, len(views)):
        return replace(gates[0], outcome=Outcome.ERROR, message=cause)
    return gates[0]


def find_new_timeouts(baseline: TestEntries, current: TestEntries) -> list[SampleEntry]:
    """Return the timed-out samples of `current` in paired tests, unless also inconclusive in `baseline`."""
    return [
        sample
        for test_id in current.keys() & baseline.keys()
        for sample in current[test_id].samples
        if sample.timed_out
        and not any(old.answer == sample.answer and old.inconclusive for old in baseline[test_id].samples)
    ]


def _find_input_error(baseline: TestEntries, current: TestEntries, require_all_problems: bool) -> str | None:
    if not (shared_ids := baseline.keys() & current.keys()):
        old_names, new_names = format_names(baseline) or "none", format_names(current) or "none"
        return f"no test is in both runs (the baseline has {old_names}; this run has {new_names})"
    if any(entry.run_stopped for entry in current.values()):
        return RUN_STOPPED_MESSAGE
    for run_name, entries in ("this run", current.values()), ("the baseline", [baseline[key] for key in shared_ids]):
        if error_count := sum(sample.verdict is None for entry in entries for sample in entry.samples):
            return f"{error_count} of the answers in {run_name} could not be judged"
    if timeouts := find_new_timeouts(baseline, current):
        return f"for {len(timeouts)} of the answers {format_names(sample.inconclusive for sample in timeouts)}"
    if require_all_problems or all(entry.rerun for entry in current.values()):
        groups = {(key.llm, key.prompt) for key in current}
        if missing_ids := [key for key in baseline if key not in current and (key.llm, key.prompt) in groups]:
            return f"tests are missing from this run: {format_names(missing_ids)}"
    return None


def _select_views(pairs: Sequence[PairedTest]) -> dict[str, Sequence[PairedTest]]:
    """Return `pairs` by view name: on their common instances, and on all instances if the correct counts differ."""
    views = {"correct answers": pairs}
    extended_pairs = [pair.extend_to_all_instances() for pair in pairs]
    strata = [pair.count_correct_answers() for pair in extended_pairs]
    if strata != [pair.count_correct_answers() for pair in pairs] and any(
        stratum.before.successes for stratum in strata
    ):
        views["answers that are correct on every instance"] = extended_pairs
    return views


def _run_regression_test(pairs: Iterable[PairedTest], count_answers: _Counter, view_count: int) -> RegressionEvidence:
    groups = defaultdict(list)
    for pair in pairs:
        groups[f"{pair.test_id.llm}::{pair.test_id.prompt}"].append(count_answers(pair))
    return detect_regression(groups, view_count)


def _drop_replayed_tests(pairs: Iterable[PairedTest]) -> list[PairedTest]:
    """Remove the replayed tests from `pairs`, since they would reduce the statistical power."""
    return [pair for pair in pairs if not pair.has_replayed_calls]


def _compare_pairs(pairs: Sequence[PairedTest], subject: str, view_count: int, notes: tuple[str, ...]) -> Gate:
    """Return the gate for `pairs`. It fails only on a significant decrease that inconclusive answers do not explain."""
    evidence = _run_regression_test(_drop_replayed_tests(pairs), PairedTest.count_best_case_answers, view_count)
    changes, strata = [], [pair.count_conclusive_answers() for pair in pairs]
    for pair, (before, after) in zip(pairs, strata, strict=True):
        best_case = pair.count_best_case_answers()
        if before.total and after.total and (after.rate > before.rate or best_case.after.rate < best_case.before.rate):
            changes.append(ProblemChange(*pair.test_id, before, after, best_case in evidence.collapsed_strata))
    family_changes = [change for pair in pairs for change in pair.find_family_changes()]
    before, after = map(sum_proportions, zip(*strata, strict=True))
    comparison = BaselineComparison(
        before,
        after,
        len(pairs),
        evidence.p_value,
        worse=_select_changes(changes, -1),
        better=_select_changes(changes, 1),
        worse_families=_select_changes(family_changes, 1),
        better_families=_select_changes(family_changes, -1),
        notes=notes,
    )
    summary = f"{subject} went from {before} to {after}"
    if not evidence.is_regression:
        return Gate(BASELINE_GATE, Outcome.PASSED, f"no regression: {summary} (p = {evidence.p_value:.2g})", comparison)
    if evidence.is_significant:
        cause = f"the decrease is significant (p = {evidence.p_value:.2g})"
    elif evidence.regressed_groups:
        cause = f"the decrease is significant for {format_names(evidence.regressed_groups)}"
    else:
        cause = f"{format_names(change.problem for change in changes if change.collapsed)} collapsed"
    return Gate(BASELINE_GATE, Outcome.FAILED, f"regression: {summary}; {cause}", comparison)


def _find_judging_error(stored_pairs: Sequence[PairedTest]) -> str | None:
    """Return an error message if changed or inconclusive verdicts cause a significant decrease in `stored_pairs`."""
    views = _select_views(stored_pairs)
    tests = (
        _run_regression_test(_drop_replayed_tests(view), PairedTest.count_correct_answers, len(views))
        for view in views.values()
    )
    if not any(evidence.is_regression for evidence in tests):
        return None
    reasons = [sample.inconclusive for pair in stored_pairs for sample in pair.after.samples if sample.inconclusive]
    causes = [f"for {len(reasons)} of the answers {format_names(reasons)}"] if reasons else []
    if rejudged_count := _count_changed_verdicts(stored_pairs):
        causes.append(
            f"the verdict changed for {rejudged_count} unchanged answers; review them and update the baseline"
        )
    return f"the decrease in correct answers is caused by judging, not by the prompt: {'; '.join(causes)}"


def _find_power_error(pairs: Sequence[PairedTest], view_count: int) -> str | None:
    """Return an error message if `pairs` have too few samples for any regression to be significant."""
    before, after = map(sum_proportions, zip(*(pair.count_correct_answers() for pair in pairs), strict=True))
    if before.successes == 0:
        return "the baseline has no correct answer to these tests, so no decrease can be detected; update the baseline"

    def is_total_loss_detected(*, from_all_correct: bool) -> bool:
        def count_total_loss(pair: PairedTest) -> Stratum:
            old, new = pair.count_correct_answers()
            return Stratum(Proportion(old.total, old.total) if from_all_correct else old, Proportion(0, new.total))

        return _run_regression_test(pairs, count_total_loss, view_count).is_regression

    if is_total_loss_detected(from_all_correct=False) or (
        after.successes and is_total_loss_detected(from_all_correct=True)
    ):
        return None
    return (
        f"too few samples to detect a decrease (correct answers went from {before} to {after}); "
        "raise --fidelity-samples, for the baseline too"
    )


def _count_changed_verdicts(stored_pairs: Sequence[PairedTest]) -> int:
    return sum(
        old.verdict != new.verdict
        for pair in stored_pairs
        for old, new in zip(pair.before.samples, pair.apply_current_verdicts().before.samples, strict=True)
    )


def _select_changes[Change: (ProblemChange, FamilyChange)](changes: Sequence[Change], sign: int) -> tuple[Change, ...]:
    """Return the `changes` whose rate difference has the given `sign`, in descending order of magnitude."""

    def compute_size(change: Change) -> float:
        return sign * (change.after.rate - change.before.rate)

    return tuple(sorted((change for change in changes if compute_size(change) > 0), key=compute_size, reverse=True))


def _generate_notes(pairs: Sequence[PairedTest], baseline: TestEntries, current: TestEntries) -> Iterator[str]:
    name_lists: dict[str, Iterable[object]] = {
        "The spec has changed since the baseline": [
            pair.after.problem for pair in pairs if pair.before.spec != pair.after.spec
        ],
        "The version, solver or time limit has changed since the baseline": [
            f"{pair.before.judging} to {pair.after.judging}"
            for pair in pairs
            if pair.before.judging != pair.after.judging
        ],
        "Only in the baseline, so not compared": baseline.keys() - current.keys(),
        "Not in the baseline, so checked against their contract": current.keys() - baseline.keys(),
    }
    yield from (f"{heading}: {names}." for heading, items in name_lists.items() if (names := format_names(items)))
    if rejudged_count := _count_changed_verdicts(pairs):
        yield f"The verdict changed for {rejudged_count} unchanged answers. Both runs are counted with the current one."
    predicates: dict[str, Callable[[SampleEntry, int], object]] = {
        "Unreadable answers, which count as incorrect,": lambda sample, _: sample.verdict == Verdict.UNREADABLE,
        "Undecided or truncated answers, which are not counted,": lambda sample, _: sample.inconclusive,
        "Answers that were judged on the shown instance only": lambda sample, count: 0 < sample.judged < count,
    }
    for subject, predicate in predicates.items():
        before, after = (
            sum(bool(predicate(sample, entry.instances)) for entry in entries for sample in entry.samples)
            for entries in ([pair.before for pair in pairs], [pair.after for pair in pairs])
        )
        if before != after:
            yield f"{subject} went from {before} to {after}."
