"""Hook specifications through which a conftest.py or another plugin extends pytest-optfidelity."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from pytest_optfidelity.llm.backends.agent import Agent


@pytest.hookspec(firstresult=True)
def pytest_optfidelity_llm(name: str, config: pytest.Config) -> Agent | None:
    """Return the agent for `--llm=name`, or None if this implementation does not handle `name`."""


@pytest.hookspec(firstresult=True)
def pytest_optfidelity_read(answer: str, problem: str, prompt: str) -> str | None:
    """Return `answer` translated to a supported format, such as LP text, or None to leave it unchanged.

    It may raise `UnreadableAnswer`, and may be called from several threads at once.
    """


@pytest.hookspec
def pytest_optfidelity_metrics() -> Mapping[str, Callable[[dict[str, Any]], float | None]] | None:
    """Return additional metrics, named `custom_...`. Each is a function of a judged answer's record."""
