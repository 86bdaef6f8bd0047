"""Creates a client for each configured LLM."""

from pytest_optfidelity.config.settings import Settings
from pytest_optfidelity.errors import SetupError
from pytest_optfidelity.llm.backends.agent import AgentBackend
from pytest_optfidelity.llm.backends.factory import Alias, create_backend
from pytest_optfidelity.llm.backends.gguf import GgufBackend
from pytest_optfidelity.llm.budget import Budget
from pytest_optfidelity.llm.client import CacheMode, CachingClient, ClientContext
from pytest_optfidelity.llm.protocol import LlmBackend, SamplingOptions
from pytest_optfidelity.llm.response_cache import ResponseCache
from pytest_optfidelity.llm.retry import CancellationToken
from pytest_optfidelity.runner.hooks import Hooks


def create_client_context(settings: Settings, process_count: int) -> ClientContext:
    caps = {"tokens": settings.token_cap, "cost": settings.cost_cap}
    return ClientContext(
        ResponseCache(settings.resolve_path("cache")),
        CacheMode.REPLAY if settings.replay else CacheMode.REFRESH if settings.refresh else CacheMode.REUSE,
        Budget({unit: cap for unit, cap in caps.items() if cap}, process_count),
        CancellationToken(),
        settings.retries,
    )


def create_client(name: str, settings: Settings, context: ClientContext, hooks: Hooks) -> CachingClient:
    alias = settings.aliases.get(name) or Alias(model=name)
    if agent := hooks.find_agent(alias.model):
        backend: LlmBackend = AgentBackend(alias.model, agent)
    else:
        backend = create_backend(
            alias,
            SamplingOptions(settings.temperature, settings.max_tokens, settings.seed),
            base_directory=settings.get_base_directory("aliases" if name in settings.aliases else "llm"),
            root_directory=settings.root,
            timeout=settings.request_timeout,
            max_sequences=settings.concurrency,
        )
    price = settings.prices.get(name) or settings.prices.get(alias.model)
    if settings.cost_cap and price is None and not isinstance(backend, GgufBackend) and backend.identity:
        raise SetupError(f"--fidelity-cost-cap requires a price for `{name}` under [tool.optfidelity.prices]")
    return CachingClient(backend, context, price)
