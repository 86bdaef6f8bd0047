"""Starts the worker processes of a large uncached run before the slow imports, so that both run in parallel."""

from collections.abc import Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from pytest_optfidelity.config.options import DEFAULT_SPEC_DIRECTORY
from pytest_optfidelity.runner.worker_pool import MIN_PARALLEL_ANSWER_COUNT, WorkerPool
from pytest_optfidelity.spec.discovery import find_spec_files

# With any of these options, few or none of the specs may run in this process.
_SELECTION_OPTIONS = ("keyword", "markexpr", "lf", "collectonly", "setuponly", "numprocesses", "tx", "fidelity_dry_run")
_CACHE_ROOT_KEY = pytest.StashKey[Path]()


def get_cache_root(config: pytest.Config) -> Path:
    """Return the judge cache directory in pytest's cache, or a temporary directory if that is disabled or read-only."""
    if _CACHE_ROOT_KEY not in config.stash:
        with suppress(AttributeError, OSError):
            return config.stash.setdefault(_CACHE_ROOT_KEY, config.cache.mkdir("optfidelity"))
        directory = TemporaryDirectory(prefix="optfidelity-", ignore_cleanup_errors=True)
        config.add_cleanup(directory.cleanup)
        config.stash[_CACHE_ROOT_KEY] = Path(directory.name)
    return config.stash[_CACHE_ROOT_KEY]


def create_worker_pool(config: pytest.Config, raw_settings: Mapping[str, object]) -> WorkerPool:
    """Return the worker pool.

    Its processes start immediately if there are many specs and no cache, and otherwise lazily.
    """
    pool, has_cache = WorkerPool(), any(get_cache_root(config).glob("*/*"))
    config.add_cleanup(pool.close)
    if has_cache or hasattr(config, "workerinput") or any(config.getoption(name, None) for name in _SELECTION_OPTIONS):
        return pool
    has_arguments = config.args_source is pytest.Config.ArgsSource.ARGS
    directories = config.args if has_arguments else raw_settings.get("specs", [DEFAULT_SPEC_DIRECTORY])
    if isinstance(directories, list):
        paths = (path for directory in directories for path in find_spec_files(config.rootpath / str(directory)))
        if any(islice(paths, MIN_PARALLEL_ANSWER_COUNT - 1, None)):
            pool.start_workers()
    return pool
