"""Selects and configures the backend for a name given to --llm."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, JsonValue

from pytest_optfidelity.errors import SetupError
from pytest_optfidelity.llm.backends.answer_files import AnswerFileBackend
from pytest_optfidelity.llm.backends.endpoint import Endpoint
from pytest_optfidelity.llm.backends.gguf import GgufBackend, HubFile
from pytest_optfidelity.llm.backends.openai_api import OpenAIBackend
from pytest_optfidelity.llm.protocol import LlmBackend, SamplingOptions

HUB_ALIASES = {
    "llama-3.1-8b": "hf:bartowski/Meta-Llama-3.1-8B-Instruct-GGUF/Meta-Llama-3.1-8B-Instruct-Q4_K_M.gguf",
    "deepseek-math-7b": "hf:mradermacher/deepseek-math-7b-instruct-GGUF/deepseek-math-7b-instruct.Q4_K_M.gguf",
    "qwen3-4b": "hf:unsloth/Qwen3-4B-Instruct-2507-GGUF/Qwen3-4B-Instruct-2507-Q4_K_M.gguf",
}

Temperature = Annotated[float, Field(ge=0)]
TokenLimit = Annotated[int, Field(gt=0)]


class Alias(BaseModel):
    """An entry of the `aliases` setting: a model name and the options that apply only to it."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    model: str
    temperature: Temperature | None = None
    max_tokens: TokenLimit | None = None
    base_url: str | None = None
    # Only upper case is valid, so that a key pasted here by mistake is rejected before it can be displayed.
    api_key_env: Annotated[str, Field(pattern=r"^[A-Z_][A-Z0-9_]*$")] | None = None
    api: Literal["chat", "responses"] | None = None
    parameters: Mapping[str, JsonValue] = {}


def create_backend(
    alias: Alias,
    sampling: SamplingOptions,
    *,
    base_directory: Path,
    root_directory: Path,
    timeout: float,
    max_sequences: int | None = None,
) -> LlmBackend:
    """Return the backend for `alias`, without connecting or loading. A relative path starts at `base_directory`.

    `max_sequences` bounds the batch size of a GGUF model.
    """
    overrides: dict[str, Any] = alias.model_dump(include={"temperature", "max_tokens"}, exclude_none=True)
    sampling = replace(sampling, **overrides)
    name = HUB_ALIASES.get(alias.model, alias.model)
    backend: LlmBackend
    if name.startswith("answers:"):
        backend = AnswerFileBackend(base_directory / Path(name.removeprefix("answers:")).expanduser())
    elif name.startswith("hf:"):
        backend = GgufBackend(name, _parse_hub_name(name), sampling, max_sequences)
    elif name.endswith(".gguf") and not name.startswith("openai:"):
        path = base_directory / Path(name).expanduser()
        backend = GgufBackend(_relativize_path(path, root_directory), path, sampling, max_sequences)
    elif model := name.removeprefix("openai:"):
        endpoint = Endpoint(alias.base_url, alias.api_key_env)
        return OpenAIBackend(
            model, sampling, endpoint, timeout=timeout, api=alias.api, extra_parameters=alias.parameters
        )
    else:
        raise SetupError(f"missing model name in `{name}`; expected openai:NAME")
    if alias.base_url or alias.api_key_env or alias.api or alias.parameters:
        raise SetupError(f"base_url, api_key_env, api and parameters apply only to API models, not to `{name}`")
    return backend


def _parse_hub_name(name: str) -> HubFile:
    parts = name.removeprefix("hf:").split("/", 2)
    if len(parts) < 3 or not name.endswith(".gguf"):
        raise SetupError(f"invalid model name `{name}`; expected hf:OWNER/REPO/FILE.gguf")
    return HubFile("/".join(parts[:2]), parts[2])


def _relativize_path(path: Path, root_directory: Path) -> str:
    """Return `path` relative to `root_directory` if it is inside it, so that every checkout has the same cache keys."""
    path = Path(os.path.normpath(path))
    return (path.relative_to(root_directory) if path.is_relative_to(root_directory) else path).as_posix()
