from contextlib import ExitStack, closing

import pytest

from pytest_optfidelity.llm.backends.factory import Alias, create_backend
from pytest_optfidelity.llm.budget import Budget
from pytest_optfidelity.llm.client import CacheMode, CachingClient, ClientContext
from pytest_optfidelity.llm.protocol import Question, SamplingOptions
from pytest_optfidelity.llm.response_cache import ResponseCache
from pytest_optfidelity.llm.retry import CancellationToken

QUESTION = Question("knapsack", "basic", stages=("Model this.",))


class ClientHarness:
    """A client test harness. Each request simulates one run, and all runs share the cache directory."""

    def __init__(self, directory):
        self.directory, self.cache_directory = directory, directory / "cache"
        # The usage totals of the latest run.
        self.usage = {}

    def generate_calls(self, model, question=QUESTION, *, mode=CacheMode.REUSE, caps=None, **alias_fields):
        backend = create_backend(
            Alias(model=model, **alias_fields),
            SamplingOptions(),
            base_directory=self.directory,
            root_directory=self.directory,
            timeout=30,
        )
        context = ClientContext(ResponseCache(self.cache_directory), mode, Budget(caps or {}), CancellationToken(), 2)
        client = CachingClient(backend, context, None)
        with ExitStack() as stack:
            stack.enter_context(closing(backend))
            stack.callback(lambda: setattr(self, "usage", context.budget.drain_usage()))
            if mode != CacheMode.REPLAY and client.count_uncached_calls(question):
                backend.prepare_questions([question])
            return list(client.generate_calls(question))

    def generate_text(self, model, **options):
        return self.generate_calls(model, **options)[-1].text

    def list_cache_files(self):
        return sorted(self.cache_directory.rglob("*.json"))


@pytest.fixture
def harness(tmp_path):
    return ClientHarness(tmp_path)
