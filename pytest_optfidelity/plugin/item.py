"""The pytest item of one problem with one LLM and one prompt."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest

from pytest_optfidelity.records.record import ContractOutcome, Outcome, Record, TestId
from pytest_optfidelity.reporting.result_text import format_failures
from pytest_optfidelity.runner.fidelity_test import FidelityTest
from pytest_optfidelity.runner.request_scheduler import RequestScheduler
from pytest_optfidelity.util.text import escape_control_characters

GATED_XFAIL_REASON = "incorrect answers are evaluated by the suite gates"


class ContractViolation(AssertionError):
    """Raised when the judged answers do not meet the test's contract."""


class FidelityItem(pytest.Item):
    def __init__(self, *, scheduler: RequestScheduler, test: FidelityTest, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._scheduler, self.test = scheduler, test
        self._records: list[Record] = []
        if expected := test.expected_failure:
            # With `raises`, an outage is still an error.
            self.add_marker(pytest.mark.xfail(reason=expected.reason, strict=expected.strict, raises=ContractViolation))

    def setup(self) -> None:
        """Generate and judge the answers.

        This runs in setup, so that pytest reports an exception as an error, not a failure.
        """
        if self.config.getoption("setuponly", False):
            return
        jobs = self._scheduler.finish_test(self.test)
        self._records = records = [job.build_record() for job in jobs]
        if any(job.is_fatal for job in jobs):
            self.session.shouldstop = "optfidelity: stopped, since every remaining test would fail with the same error"
        errors = [record.error for record in records if record.error]
        if errors := errors or self._find_decisive_timeouts():
            count = f" ({len(errors)} of {len(records)} samples)" if len(records) > 1 else ""
            pytest.fail(
                escape_control_characters(f"not judged{count}: " + "\n".join(dict.fromkeys(errors))), pytrace=False
            )

    def runtest(self) -> None:
        contract_outcome = self.test.contract.evaluate_samples(self._records)
        if contract_outcome == ContractOutcome.MET:
            return
        if self._is_deferred_to_gate(contract_outcome):
            self.add_marker(pytest.mark.xfail(reason=GATED_XFAIL_REASON, raises=ContractViolation))
        raise ContractViolation(
            format_failures(self._records, None if self.test.is_gated else self.test.contract.pass_rate)
        )

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        if isinstance(excinfo.value, ContractViolation):
            return str(excinfo.value)
        return super().repr_failure(excinfo, style)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, format_title(self.test.test_id)

    def pop_records(self, report: pytest.TestReport) -> list[Record]:
        """Remove and return the records with their outcomes, if `report` determines the test's outcome."""
        if report.when == "teardown" or (report.when == "setup" and report.passed):
            return []
        records, self._records, test_outcome = self._records, [], _get_outcome(report)
        contract_outcome = ContractOutcome.MET
        if test_outcome != Outcome.ERROR:
            contract_outcome = self.test.contract.evaluate_samples(records)
        # A strict expected failure fails although its contract is met.
        is_strict_xpass = test_outcome == Outcome.FAILED and contract_outcome == ContractOutcome.MET
        if is_strict_xpass:
            contract_outcome = ContractOutcome.BROKEN
        elif test_outcome == Outcome.XFAILED and (self.test.expected_failure or report.wasxfail != GATED_XFAIL_REASON):
            contract_outcome = ContractOutcome.WAIVED

        def get_sample_outcome(record: Record) -> Outcome:
            if record.accepted:
                return test_outcome if is_strict_xpass or test_outcome == Outcome.XPASSED else Outcome.PASSED
            if record.error or (record.is_timed_out and test_outcome == Outcome.ERROR):
                return Outcome.ERROR
            return Outcome.XFAILED if test_outcome == Outcome.XFAILED else Outcome.FAILED

        return [
            replace(
                record, outcome=get_sample_outcome(record), test_outcome=test_outcome, contract_outcome=contract_outcome
            )
            for record in records
        ]

    def _is_deferred_to_gate(self, contract_outcome: ContractOutcome) -> bool:
        return self.test.is_gated and contract_outcome == ContractOutcome.DEFAULT_VERDICT_UNMET

    def _find_decisive_timeouts(self) -> list[str]:
        """Return a message for each timed-out sample, if the timeouts are the only cause of the test's failure."""
        reasons = [reason for record in self._records if record.is_timed_out and (reason := record.inconclusive_reason)]
        outcomes = (self.test.contract.evaluate_samples(self._records, accept_timeouts=flag) for flag in (False, True))
        passes = (outcome == ContractOutcome.MET or self._is_deferred_to_gate(outcome) for outcome in outcomes)
        return reasons if reasons and list(passes) == [False, True] else []


def format_title(test_id: TestId) -> str:
    return ", ".join(test_id)


def filter_fidelity_items(items: Iterable[pytest.Item]) -> list[FidelityItem]:
    return [item for item in items if isinstance(item, FidelityItem)]


def _get_outcome(report: pytest.TestReport) -> Outcome:
    if report.when == "setup":
        return Outcome.ERROR
    if hasattr(report, "wasxfail"):
        return Outcome.XPASSED if report.passed else Outcome.XFAILED
    return Outcome.PASSED if report.passed else Outcome.FAILED
