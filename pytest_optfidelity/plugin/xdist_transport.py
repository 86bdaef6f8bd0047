"""Transfers records, usage and recorded answers from pytest-xdist's workers to its controller."""

from collections import Counter
from collections.abc import Generator
from typing import Any

import pytest

from pytest_optfidelity.config.settings import Settings
from pytest_optfidelity.errors import SetupError
from pytest_optfidelity.llm.client import ClientContext
from pytest_optfidelity.llm.response_cache import write_cache_file
from pytest_optfidelity.plugin.run_loop import RECORDS_ATTRIBUTE
from pytest_optfidelity.records.record import JsonObject, parse_json
from pytest_optfidelity.records.results_file import parse_record

_UPDATE_KEY = "fidelity_update"
# The usage and the newly recorded answers since the previous update, and the first storage error, if any.
_WorkerUpdate = tuple[dict[str, float], dict[str, str], list[str]]


class XdistTransport:
    def __init__(self, config: pytest.Config, settings: Settings, context: ClientContext) -> None:
        self._config, self._settings, self._context = config, settings, context
        self._is_worker = hasattr(config, "workerinput")
        self._usage: Counter[Any] = Counter()

    def get_storage_error(self) -> str | None:
        """Return the message of the first failure to record an answer, in this process or in a worker."""
        return next(iter(self._context.storage_errors), None)

    def get_usage(self) -> Counter[Any]:
        """Return the usage of this process and of all workers."""
        self._usage.update(self._context.budget.drain_usage())
        return self._usage

    @pytest.hookimpl(wrapper=True)
    def pytest_report_to_serializable(self) -> Generator[None, JsonObject | None, JsonObject | None]:
        serialized = yield
        if serialized and RECORDS_ATTRIBUTE in serialized:
            serialized[RECORDS_ATTRIBUTE] = [record.to_json() for record in serialized[RECORDS_ATTRIBUTE]]
            if self._is_worker:
                serialized[_UPDATE_KEY] = self._drain_update()
        return serialized

    @pytest.hookimpl(wrapper=True)
    def pytest_report_from_serializable(self, data: JsonObject) -> Generator[None, object, object]:
        self._apply_update(data.pop(_UPDATE_KEY, None))
        if RECORDS_ATTRIBUTE in data:
            data[RECORDS_ATTRIBUTE] = [parse_record(parse_json(line)) for line in data[RECORDS_ATTRIBUTE]]
        return (yield)

    def pytest_sessionfinish(self) -> None:
        if self._is_worker:
            self._config.workeroutput[_UPDATE_KEY] = self._drain_update()  # type: ignore[attr-defined]

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        self._apply_update(getattr(node, "workeroutput", {}).pop(_UPDATE_KEY, None))

    def _drain_update(self) -> _WorkerUpdate:
        context = self._context
        return context.budget.drain_usage(), context.cache.drain_new_files(), context.storage_errors[:1]

    def _apply_update(self, update: _WorkerUpdate | None) -> None:
        """Apply a worker's `update`. Its cache files are copied, because the worker may run on another machine."""
        usage, files, storage_errors = update or ({}, {}, [])
        self._context.storage_errors.extend(storage_errors)
        self._usage.update(usage)
        for relative_path, text in files.items():
            try:
                write_cache_file(self._settings.resolve_path("cache"), relative_path, text)
            except SetupError as error:
                self._context.storage_errors.append(str(error))
                self._config.pluginmanager.getplugin("dsession").shouldstop = f"optfidelity: {error}"
