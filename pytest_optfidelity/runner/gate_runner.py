"""Evaluates the gates that the settings configure, and updates the baseline file."""

from collections.abc import Sequence

from pytest_optfidelity.config.settings import Settings
from pytest_optfidelity.errors import SetupError
from pytest_optfidelity.gates.baseline import evaluate_baseline_gate, find_new_timeouts
from pytest_optfidelity.gates.baseline_file import TestEntries, build_entries, read_baseline, write_baseline
from pytest_optfidelity.gates.gate import BASELINE_GATE, RUN_STOPPED_MESSAGE, Gate
from pytest_optfidelity.gates.suite import evaluate_suite_gate, get_suite_gate_name, replaces_default_verdict
from pytest_optfidelity.records.record import Outcome, Record, TestId
from pytest_optfidelity.records.results_file import RESULTS_FILE, resolve_results_file
from pytest_optfidelity.util.files import require_writable_directory

_LOCK_TIMEOUT_S = 60


class GateRunner:
    def __init__(self, settings: Settings) -> None:
        """Read the baseline in `settings` eagerly, so that an invalid file is reported before any request."""
        self._settings, self._baseline = settings, TestEntries()
        if not settings.baseline:
            return
        self._path = path = resolve_results_file(settings.resolve_path("baseline"))
        if path == settings.resolve_path("report") / RESULTS_FILE:
            raise SetupError(f"the report would overwrite the baseline {path}; copy the baseline to another directory")
        if settings.update_baseline:
            require_writable_directory(path.parent, "the baseline")
        if path.exists():
            self._baseline = read_baseline(path)
        elif not settings.update_baseline:
            raise SetupError(f"the baseline {path} does not exist; record it with --fidelity-update-baseline")

    def has_verdict_gate(self, test_id: TestId) -> bool:
        """Return whether a gate replaces the default verdict requirement of `test_id`.

        A baseline must contain the test.
        """
        if self._settings.baseline:
            return self._settings.update_baseline or test_id in self._baseline
        return replaces_default_verdict(self._settings.suite)

    def evaluate_gates(self, records: Sequence[Record]) -> list[Gate]:
        settings = self._settings
        if not records or records[0].run_stopped:
            names = [*map(get_suite_gate_name, settings.suite), *[BASELINE_GATE] * bool(settings.baseline)]
            no_test_message = "no fidelity test ran: no spec is selected. Check the paths, -k and -m, or pass no path"
            return [Gate(name, Outcome.ERROR, RUN_STOPPED_MESSAGE if records else no_test_message) for name in names]
        gates = [evaluate_suite_gate(metric, threshold, records) for metric, threshold in settings.suite.items()]
        if settings.update_baseline:
            gates.append(self._update_baseline(records))
        elif settings.baseline:
            gates.append(evaluate_baseline_gate(self._baseline, build_entries(records)))
        return gates

    def _update_baseline(self, records: Sequence[Record]) -> Gate:
        """Replace the baseline entries of the tests in `records`.

        The file is reread under a lock, for concurrent runs.
        """
        from filelock import SoftFileLock

        path, entries = self._path, build_entries(records)
        if error_count := sum(record.result is None for record in records):
            return Gate(BASELINE_GATE, Outcome.ERROR, f"not updated: {error_count} of the answers could not be judged")
        if timeouts := find_new_timeouts(self._baseline, entries):
            message = f"not updated: for {len(timeouts)} of the answers {timeouts[0].inconclusive}"
            return Gate(BASELINE_GATE, Outcome.ERROR, message)
        try:
            # Unlike an advisory lock, this leaves no file in the project.
            with SoftFileLock(path.with_name(f".{path.name}.lock"), timeout=_LOCK_TIMEOUT_S):
                write_baseline(path, (read_baseline(path) if path.exists() else {}) | entries)
        except (OSError, SetupError) as error:
            cause = getattr(error, "strerror", None) or error
            return Gate(BASELINE_GATE, Outcome.ERROR, f"cannot write the baseline {path}: {cause}")
        return Gate(BASELINE_GATE, Outcome.PASSED, f"wrote {len(records)} results to {path}")
