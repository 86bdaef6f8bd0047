"""Builds the objects of a run from pytest's configuration, and registers the plugins that use them."""

from functools import partial

import pytest

from pytest_optfidelity.config.settings import Settings, load_settings
from pytest_optfidelity.llm.backends.gguf import GgufBackend
from pytest_optfidelity.plugin.collection import SpecCollector
from pytest_optfidelity.plugin.early_start import get_cache_root
from pytest_optfidelity.plugin.options import get_cli_options, get_project_table
from pytest_optfidelity.plugin.record_collector import RecordCollector
from pytest_optfidelity.plugin.run_loop import RunLoop
from pytest_optfidelity.plugin.run_reporter import RunReporter
from pytest_optfidelity.plugin.xdist_transport import XdistTransport
from pytest_optfidelity.runner.clients import create_client, create_client_context
from pytest_optfidelity.runner.fidelity_test import FidelityTestFactory
from pytest_optfidelity.runner.gate_runner import GateRunner
from pytest_optfidelity.runner.hooks import Hooks
from pytest_optfidelity.runner.judge_cache import JudgeCache
from pytest_optfidelity.runner.judge_service import JudgeService
from pytest_optfidelity.runner.request_scheduler import RequestScheduler
from pytest_optfidelity.runner.sample_job import SampleJob
from pytest_optfidelity.runner.worker_pool import WorkerPool

_SETTINGS_KEY = pytest.StashKey[Settings]()


def get_settings(config: pytest.Config) -> Settings:
    if _SETTINGS_KEY not in config.stash:
        config.stash[_SETTINGS_KEY] = load_settings(
            get_project_table(config),
            get_cli_options(config),
            root=config.rootpath,
            working_directory=config.invocation_params.dir,
        )
    return config.stash[_SETTINGS_KEY]


def collect_hooks(config: pytest.Config) -> Hooks:
    relay = config.hook
    return Hooks(
        find_agent=lambda name: relay.pytest_optfidelity_llm(name=name, config=config),
        read_answer=relay.pytest_optfidelity_read,
        metrics={name: metric for metrics in relay.pytest_optfidelity_metrics() for name, metric in metrics.items()},
    )


def register_plugins(config: pytest.Config, pool: WorkerPool) -> None:
    settings, hooks, register = get_settings(config), collect_hooks(config), config.pluginmanager.register
    worker_input = getattr(config, "workerinput", None)
    process_count = worker_input["workercount"] if worker_input else 1
    context = create_client_context(settings, process_count)
    clients = {name: create_client(name, settings, context, hooks) for name in settings.llm}
    gate_runner = GateRunner(settings)
    factory = FidelityTestFactory(settings, hooks, clients, gate_runner.has_verdict_gate)
    judge = JudgeService(settings, pool, JudgeCache.open_directory(get_cache_root(config), is_shared=process_count > 1))
    create_job = partial(SampleJob, settings=settings, hooks=hooks, judge=judge)
    scheduler = RequestScheduler(clients, create_job, settings.concurrency, process_count)
    config.add_cleanup(scheduler.close)

    spec_collector = SpecCollector(config, settings, factory, scheduler, judge.read_metadata)
    register(spec_collector, "optfidelity-collection")
    register(transport := XdistTransport(config, settings, context), "optfidelity-transport")
    if not worker_input:
        register(collector := RecordCollector(spec_collector.list_test_ids(), settings.samples), "optfidelity-records")
        register(RunReporter(settings, collector, gate_runner, transport), "optfidelity-report")
    # Registered last, its wrapper is innermost, so that it cancels the requests before the report is written.
    register(RunLoop(config, settings, clients, context.cancellation, judge, scheduler), "optfidelity-loop")
    local_models = [name for name, client in clients.items() if isinstance(client.backend, GgufBackend)]
    if settings.dry_run:
        config.option.dist = "no"
    elif config.getoption("dist", "no") != "no" and local_models and not settings.gguf_per_worker:
        from pytest_optfidelity.plugin.xdist_scheduling import LocalModelScheduling

        register(LocalModelScheduling(local_models, factory.prompts), "optfidelity-scheduling")
