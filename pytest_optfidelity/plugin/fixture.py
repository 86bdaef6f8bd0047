"""Implements the `fidelity` fixture."""

from functools import cache
from pathlib import Path

import pytest

from pytest_optfidelity import api
from pytest_optfidelity.equivalence.judge import build_unreadable_result
from pytest_optfidelity.equivalence.result import METRICS, Result
from pytest_optfidelity.errors import SetupError, UnreadableAnswer
from pytest_optfidelity.gates.contract import Contract
from pytest_optfidelity.llm.protocol import Part, Question
from pytest_optfidelity.plugin.registration import collect_hooks, get_settings
from pytest_optfidelity.records.record import Record
from pytest_optfidelity.reporting.result_text import format_failures
from pytest_optfidelity.spec.discovery import require_spec_files, resolve_spec_directories
from pytest_optfidelity.spec.loaded_spec import Spec


class Fidelity:
    def __init__(self, config: pytest.Config) -> None:
        self._config, self._settings = config, get_settings(config)
        self._load_cached_spec = cache(self._load_spec)

    def spec(self, problem: str | Path) -> Spec:
        """Return the spec with the name or rootdir-relative path `problem`. Each spec is solved once per session."""
        return self._load_cached_spec(problem)

    def score(self, problem: str | Path, answer: str, *, part: Part | None = None) -> Result:
        spec, settings = self.spec(problem), self._settings
        text = collect_hooks(self._config).translate_answer(answer, Question(spec.name, ""))
        if isinstance(text, UnreadableAnswer):
            return build_unreadable_result(text)
        return api.score(
            spec,
            text,
            part=part,
            solver=settings.solver,
            time_limit=settings.time_limit,
            unsafe_code=settings.unsafe_code,
        )

    def check(self, problem: str | Path, answer: str, *, part: Part | None = None) -> Result:
        """Fail the test, with the findings and the witness, unless `answer` meets the contract of `problem`."""
        __tracebackhide__ = True
        spec, result = self.spec(problem), self.score(problem, answer, part=part)
        metrics = dict.fromkeys(METRICS) | dict(result.metrics)
        record = Record(
            spec.name,
            "",
            "",
            result=result,
            metrics=metrics,
            answer=answer,
            instances=len(spec.references or spec.expected_optima),
        )
        contract = Contract.from_layers(self._settings.get_contract_layers(spec, "", "")).drop_call_thresholds()
        record = contract.check_record(collect_hooks(self._config).add_custom_metrics(record))
        if not record.accepted:
            raise AssertionError(format_failures([record], None))
        return result

    def _load_spec(self, problem: str | Path) -> Spec:
        settings = self._settings
        path: Path | None = settings.root / problem
        if not (settings.root / problem).is_file():
            directories = resolve_spec_directories(settings.specs, settings.get_base_directory("specs"))
            path = next((candidate for candidate in require_spec_files(directories) if candidate.stem == problem), None)
        if path is None:
            raise SetupError(f"spec `{problem}` not found in {', '.join(settings.specs)}")
        return api.load_spec(path, solver=settings.solver, time_limit=settings.time_limit)
