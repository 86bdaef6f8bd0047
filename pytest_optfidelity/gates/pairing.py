"""Pairs a test's baseline and current answers, and counts the correct ones on common instances."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from pytest_optfidelity.equivalence.result import Verdict
from pytest_optfidelity.gates.baseline_file import SampleEntry, TestEntry
from pytest_optfidelity.gates.gate import FamilyChange
from pytest_optfidelity.gates.proportion import Proportion
from pytest_optfidelity.gates.regression import Stratum
from pytest_optfidelity.records.record import TestId


@dataclass(frozen=True, slots=True)
class PairedTest:
    test_id: TestId
    before: TestEntry
    after: TestEntry
    # An answer counts as correct if it is correct on this many leading instances.
    instance_count: int

    @classmethod
    def from_entries(cls, test_id: TestId, before: TestEntry, after: TestEntry) -> PairedTest:
        """Pair the entries `before` and `after` on the instances on which every readable answer was judged."""
        judged_counts = (sample.judged for sample in (*before.samples, *after.samples) if sample.judged)
        return cls(test_id, before, after, min(judged_counts, default=1))

    @property
    def has_replayed_calls(self) -> bool:
        """Return whether both runs have identical calls and outcomes, and so provide no evidence about a regression."""
        before, after = self.count_correct_answers()
        return self.before.calls is not None and self.before.calls == self.after.calls and before == after

    def extend_to_all_instances(self) -> PairedTest:
        """Return a pair in which an answer judged only on the visible instance counts as incorrect."""
        return replace(self, instance_count=max(self.instance_count, min(self.before.instances, self.after.instances)))

    def apply_current_verdicts(self) -> PairedTest:
        """Return a pair in which each unchanged baseline answer has its verdict from the current run."""
        old_samples, new_samples = _index_by_answer(self.before.samples), _index_by_answer(self.after.samples)
        samples = tuple(
            new_samples.get(sample.answer, sample) if sample.answer in old_samples else sample
            for sample in self.before.samples
        )
        return self.from_entries(self.test_id, replace(self.before, samples=samples), self.after)

    def count_correct_answers(self) -> Stratum:
        entries = self.before, self.after
        return Stratum(*(Proportion(sum(map(self.is_correct, entry.samples)), len(entry.samples)) for entry in entries))

    def count_conclusive_answers(self) -> Stratum:
        """Return `count_correct_answers` with the inconclusive answers excluded from the totals."""
        counts = zip(self.count_correct_answers(), self._count_inconclusive_answers(), strict=True)
        return Stratum(*(Proportion(correct, total - excluded) for (correct, total), excluded in counts))

    def count_best_case_answers(self) -> Stratum:
        """Return `count_correct_answers` with any increase in inconclusive answers counted as correct."""
        (before, after), (old_count, new_count) = self.count_correct_answers(), self._count_inconclusive_answers()
        increase = max(new_count - old_count * after.total // before.total, 0)
        return Stratum(before, Proportion(after.successes + increase, after.total))

    def find_family_changes(self) -> Iterator[FamilyChange]:
        """Yield a `FamilyChange` for each faulty component, over the answers that were compared by component."""
        verdicts = Verdict.EQUIVALENT, Verdict.DIFFERENT
        sides = [[item for item in entry.samples if item.verdict in verdicts] for entry in (self.before, self.after)]
        counts = [Counter(name for sample in side for name in self._get_faults(sample)) for side in sides]
        for name in sorted(counts[0] | counts[1]) if all(sides) else ():
            before, after = (Proportion(count[name], len(side)) for count, side in zip(counts, sides, strict=True))
            yield FamilyChange(*self.test_id, name, before, after)

    def is_correct(self, sample: SampleEntry) -> bool:
        correct_count = sample.judged if sample.verdict == Verdict.EQUIVALENT else sample.equivalent
        return max(correct_count, sample.kept if self.after.accepts_kept else 0) >= self.instance_count

    def _count_inconclusive_answers(self) -> list[int]:
        entries = self.before, self.after
        return [
            sum(bool(item.inconclusive) and not self.is_correct(item) for item in entry.samples) for entry in entries
        ]

    def _get_faults(self, sample: SampleEntry) -> list[str]:
        faults = {} if self.is_correct(sample) else sample.faults
        return [name for name, instance in faults.items() if instance <= self.instance_count]


def _index_by_answer(samples: Sequence[SampleEntry]) -> dict[str | None, SampleEntry]:
    """Map each answer hash in `samples` to its entry. A hash with conflicting verdicts is omitted."""
    index = {sample.answer: sample for sample in samples if sample.answer}
    for sample in samples:
        if sample.answer in index and index[sample.answer].verdict != sample.verdict:
            del index[sample.answer]
    return dict(index.items())
