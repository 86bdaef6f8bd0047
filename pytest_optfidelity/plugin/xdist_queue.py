"""Reads the items that pytest-xdist has assigned to a worker, so that their requests can start early."""

from itertools import islice, takewhile
from typing import Any

import pytest

from pytest_optfidelity.llm.backends.gguf import MAX_BATCH_SIZE

_FINAL_ASSIGNMENT_KEY = "fidelity_has_final_assignments"


class WorkerQueue:
    def __init__(self, config: pytest.Config) -> None:
        self._queue: Any = None
        if getattr(config, "workerinput", {}).get(_FINAL_ASSIGNMENT_KEY):
            # pytest-xdist has no public interface to this queue. Without it, a worker knows only its next item.
            plugins = config.pluginmanager.get_plugins()
            self._queue = next((plugin.torun for plugin in plugins if hasattr(plugin, "torun")), None)

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        # If another worker stole a prefetched item, its request would be billed twice.
        node.workerinput[_FINAL_ASSIGNMENT_KEY] = node.config.getoption("dist") != "worksteal"

    def list_items(self, session: pytest.Session) -> list[pytest.Item]:
        """Return up to `MAX_BATCH_SIZE` items of `session` that this worker runs after its next one."""
        if self._queue is None:
            return []
        with self._queue.lock() as entries:
            indices = takewhile(lambda entry: isinstance(entry, int), islice(entries, MAX_BATCH_SIZE))
            return [session.items[index] for index in indices]
