"""The pytest plugin. Every pytest run imports this module, so the other modules are imported on demand."""

from collections.abc import Generator, Mapping
from typing import TYPE_CHECKING

import pytest

from pytest_optfidelity.errors import SetupError
from pytest_optfidelity.plugin import hookspecs, options

if TYPE_CHECKING:
    from pytest_optfidelity.plugin.fixture import Fidelity

# Options that require an LLM, since the run would otherwise pass with no tests.
_LLM_OPTIONS = {"llm", "prompt", "baseline", "update_baseline", "replay", "refresh", "samples", "dry_run"}


def pytest_addhooks(pluginmanager: pytest.PytestPluginManager) -> None:
    pluginmanager.add_hookspecs(hookspecs)


def pytest_addoption(parser: pytest.Parser) -> None:
    options.add_options(parser)


@pytest.hookimpl(wrapper=True)
def pytest_load_initial_conftests(early_config: pytest.Config, parser: pytest.Parser) -> Generator[None]:
    # Conflicts with the short option names can be detected only after the conftest files have added their options.
    yield
    with options.convert_usage_errors():
        if options.get_project_table(early_config).get("short_options", True):
            options.add_short_options(parser)


def pytest_configure(config: pytest.Config) -> None:
    with options.convert_usage_errors():
        cli_options = options.get_cli_options(config)
        raw_settings = options.get_project_table(config) | cli_options
        if config.option.help:
            return
        if raw_settings.get("llm"):
            _start_run(config, raw_settings)
        elif cli_options.keys() & _LLM_OPTIONS:
            raise SetupError("no LLM is configured; pass --fidelity-llm=NAME")


def _start_run(config: pytest.Config, raw_settings: Mapping[str, object]) -> None:
    from pytest_optfidelity.plugin.bytecode import disable_assertion_rewriting

    disable_assertion_rewriting(config)

    from pytest_optfidelity.plugin.early_start import create_worker_pool
    from pytest_optfidelity.util.memory import defer_garbage_collection, skip_collection_at_exit

    skip_collection_at_exit()
    with defer_garbage_collection():
        pool = create_worker_pool(config, raw_settings)

        from pytest_optfidelity.plugin.registration import register_plugins

        register_plugins(config, pool)


@pytest.fixture(scope="session")
def fidelity(pytestconfig: pytest.Config) -> Fidelity:
    """Judge an answer to one of the project's problems: `fidelity.check("diet", answer)`."""
    from pytest_optfidelity.plugin.bytecode import disable_assertion_rewriting

    disable_assertion_rewriting(pytestconfig)

    from pytest_optfidelity.plugin.fixture import Fidelity

    return Fidelity(pytestconfig)
