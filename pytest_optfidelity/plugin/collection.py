"""Collects the specs, and creates their test items."""

from collections.abc import Callable, Generator, Iterable, Iterator
from fnmatch import fnmatch
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any

import pytest

from pytest_optfidelity.config.settings import Settings
from pytest_optfidelity.errors import SetupError, SpecError
from pytest_optfidelity.plugin.item import FidelityItem, filter_fidelity_items
from pytest_optfidelity.plugin.options import convert_usage_errors
from pytest_optfidelity.records.record import TestId
from pytest_optfidelity.runner.fidelity_test import FidelityTestFactory
from pytest_optfidelity.runner.request_scheduler import RequestScheduler
from pytest_optfidelity.runner.selector_check import check_selectors
from pytest_optfidelity.spec.discovery import SHIPPED, require_spec_files, resolve_spec_directories
from pytest_optfidelity.spec.metadata import SpecMetadata
from pytest_optfidelity.util.memory import defer_garbage_collection
from pytest_optfidelity.util.text import escape_control_characters

# A tag with one of these names would change how pytest runs the test.
_BUILTIN_MARKERS = ("filterwarnings", "parametrize", "skip", "skipif", "usefixtures", "xfail")


class SpecCollector:
    def __init__(
        self,
        config: pytest.Config,
        settings: Settings,
        factory: FidelityTestFactory,
        scheduler: RequestScheduler,
        read_metadata: Callable[[Path], SpecMetadata],
    ) -> None:
        self._read_metadata = read_metadata
        self._config, self._settings, self.factory, self.scheduler = config, settings, factory, scheduler
        self.errors: list[SetupError] = []
        self._specs: dict[str, SpecMetadata] = {}
        self._resolve_directory: Callable[[Path], Path] = cache(Path.resolve)
        self._cache_directory = settings.resolve_path("cache")
        directories = resolve_spec_directories(settings.specs, settings.get_base_directory("specs"))
        paths = require_spec_files(directories)
        self._spec_paths = dict.fromkeys(map(self._resolve_parent, paths))
        parents = {path.parent for path in (*paths, *self._spec_paths)}
        self._spec_ancestors = {ancestor for parent in parents for ancestor in (parent, *parent.parents)}
        # The directories that pytest would have skipped, in which only specs are collected.
        self._reopened_directories: set[Path] = set()
        is_in_spec_directory = any(map(settings.working_directory.resolve().is_relative_to, directories))
        if config.args_source is not pytest.Config.ArgsSource.ARGS and not is_in_spec_directory:
            is_exclusive = settings.specs_only or SHIPPED in settings.specs
            config.args = [*([] if is_exclusive else config.args), *map(str, directories)]

    def list_test_ids(self) -> list[TestId]:
        """Return the id of every test of the project, including deselected tests."""
        names = (path.stem for path in self._spec_paths)
        return list(map(TestId._make, product(names, self.factory.llms, self.factory.prompts)))

    def read_spec(self, path: Path) -> SpecMetadata:
        """Return the metadata of the spec at `path`.

        Raise `SpecError` if its stem, the problem's identifier, is a duplicate.
        """
        if (other := self._specs.get(path.stem)) and other.path != path:
            raise SpecError(path, None, f"duplicate spec name `{path.stem}`: also defined in {other.path}")
        return self._specs.setdefault(path.stem, self._read_metadata(path))

    def pytest_report_header(self) -> str:
        header = f"optfidelity: llm {', '.join(self.factory.llms)}; prompt {', '.join(self.factory.prompts)}"
        return escape_control_characters(header)

    @pytest.hookimpl(wrapper=True)
    def pytest_ignore_collect(self, collection_path: Path) -> Generator[None, bool | None, bool | None]:
        is_ignored = yield
        is_reopened = collection_path.parent in self._reopened_directories
        if not (is_ignored or is_reopened):
            # Recorded answers can be thousands of files, and none is a test.
            return collection_path == self._cache_directory or is_ignored
        if collection_path.resolve() in self._spec_ancestors and (
            not is_ignored or self._is_pruned_directory(collection_path)
        ):
            self._reopened_directories.add(collection_path)
            return False
        return is_ignored or self._resolve_parent(collection_path) not in self._spec_paths

    def pytest_collect_file(self, file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
        if self._resolve_parent(file_path) in self._spec_paths:
            return SpecFileCollector.from_parent(parent, path=file_path, collector=self)
        return None

    @pytest.hookimpl(wrapper=True)
    def pytest_collection(self) -> Generator[None, object, object]:
        try:
            with defer_garbage_collection():
                return (yield)
        finally:
            # These are usage errors, because pytest-xdist continues after a collection error and would send requests.
            with convert_usage_errors():
                if self.errors:
                    raise ExceptionGroup("invalid specs", self.errors)
                prompts = [*self.factory.prompts, *self.factory.templates.names]
                check_selectors(self._settings, self._spec_paths, self._specs.values(), prompts)

    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        """Group the fidelity tests in `items` by LLM, so that each model is loaded once.

        Other items keep their positions.
        """
        llms = self.factory.llms
        grouped = iter(sorted(filter_fidelity_items(items), key=lambda item: llms.index(item.test.test_id.llm)))
        items[:] = [next(grouped) if isinstance(item, FidelityItem) else item for item in items]

    def _resolve_parent(self, path: Path) -> Path:
        return self._resolve_directory(path.parent) / path.name

    def _is_pruned_directory(self, directory: Path) -> bool:
        """Return whether `norecursedirs` matches `directory`, and neither `--ignore` nor `--ignore-glob` does."""
        option, base = self._config.option, self._settings.working_directory
        if any(
            fnmatch(str(directory), str(base / pattern))
            for pattern in (*(option.ignore or ()), *(option.ignore_glob or ()))
        ):
            return False
        return any(map(directory.match, self._config.getini("norecursedirs")))


class SpecFileCollector(pytest.File):
    def __init__(self, *, collector: SpecCollector, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._collector = collector

    def collect(self) -> Iterator[pytest.Collector]:
        collector = self._collector
        try:
            spec = collector.read_spec(self.path)
            self._add_markers(filter(None, [spec.difficulty, *spec.tags]))
            tests = collector.factory.build_tests(spec)
        except SetupError as error:
            collector.errors.append(error)
            return
        for llm in collector.factory.llms:
            group = LLMGroup.from_parent(self, name=llm)
            group.items = [
                FidelityItem.from_parent(group, name=test.test_id.prompt, scheduler=collector.scheduler, test=test)
                for test in tests
                if test.test_id.llm == llm
            ]
            yield group

    def _add_markers(self, names: Iterable[str]) -> None:
        for name in names:
            if name in _BUILTIN_MARKERS:
                raise SpecError(self.path, None, f"the tag `{name}` conflicts with a built-in pytest marker")
            line = f"{name}: a difficulty or tag of optfidelity specs"
            if line not in self.config.getini("markers"):
                self.config.addinivalue_line("markers", line)
            self.add_marker(name)


class LLMGroup(pytest.Collector):
    """The collector for the LLM segment of a node id, which makes that segment selectable on the command line."""

    items: list[FidelityItem]

    def collect(self) -> list[FidelityItem]:
        return self.items
