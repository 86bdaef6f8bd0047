"""A backend that runs a GGUF model in this process, decoding concurrent requests in one batch."""

import threading
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from hashlib import sha256
from importlib import import_module
from pathlib import Path
from statistics import fmean
from types import ModuleType
from typing import TYPE_CHECKING

from pytest_optfidelity.errors import SetupError
from pytest_optfidelity.llm.protocol import (
    DEFAULT_MAX_TOKENS,
    STUDY_MAX_TOKENS,
    Call,
    GenerationError,
    ModelIdentity,
    ModelRevision,
    Question,
    Request,
    SamplingOptions,
)

if TYPE_CHECKING:
    from pytest_optfidelity.llm.inference.batch_decoder import BatchDecoder
    from pytest_optfidelity.llm.inference.context import Workload
    from pytest_optfidelity.llm.inference.model import LlamaModel

# llama.cpp's limit on concurrent sequences.
MAX_BATCH_SIZE = 256
# An upper bound on what a chat template adds to a turn: role markers, and possibly a default system message.
_TEMPLATE_TOKEN_COUNT = 128
# The KV cache is sized for replies of this length. Longer ones use the space that shorter ones leave.
_TYPICAL_REPLY_LENGTH = 1024
_FINGERPRINT_BLOCK_COUNT, _FINGERPRINT_BLOCK_BYTES = 1024, 4096


@dataclass(frozen=True, slots=True)
class HubFile:
    repository: str
    name: str

    def download_file(self) -> Path:
        """Return the file's path in the hub's local cache, downloading it with a progress bar if it is absent."""
        hub = _import_extra("huggingface_hub")
        try:
            return Path(hub.hf_hub_download(self.repository, self.name))
        except Exception as error:  # The errors of the hub, its HTTP client and the disk have no other common base.
            raise SetupError(f"cannot download {self.name} from {self.repository}: {error}") from None


class GgufBackend:
    is_concurrent = True

    def __init__(self, name: str, source: Path | HubFile, sampling: SamplingOptions, max_sequences: int | None) -> None:
        self._source, self._sampling, self._max_sequences = source, sampling, max_sequences
        self._max_tokens = sampling.max_tokens or DEFAULT_MAX_TOKENS
        parameters = {"temperature": sampling.temperature, "max_tokens": self._max_tokens, "seed": sampling.seed}
        self.identity = ModelIdentity(
            "llama.cpp",
            name,
            parameters,
            explicit_max_tokens=sampling.max_tokens,
            previous_parameters=None if sampling.max_tokens else parameters | {"max_tokens": STUDY_MAX_TOKENS},
        )
        self._decoder: BatchDecoder | None = None
        self._resources = ExitStack()
        # Held while Python code uses the model, so that `close` cannot free it.
        self._lock = threading.Lock()

    def detect_revision(self, *, is_offline: bool) -> ModelRevision:
        is_present = isinstance(self._source, Path) and self._source.is_file()
        return ModelRevision(_compute_fingerprint(self._resolve_path()) if is_present else None)

    def prepare_questions(self, questions: Sequence[Question]) -> None:
        if isinstance(self._source, Path) and not self._source.is_file():
            raise SetupError(f"the model file {self._source} does not exist")
        _import_extra("llama_cpp")
        _import_extra("psutil")
        from pytest_optfidelity.llm.inference.model import InferenceError, LlamaModel

        self._path = self._resolve_path()
        try:
            with closing(LlamaModel(self._path, vocabulary_only=True)) as vocabulary:
                vocabulary.format_chat([{"role": "user", "content": "Check the template."}])
                self._workload = self._estimate_workload(vocabulary, questions)
        except InferenceError as error:
            raise SetupError(str(error)) from None

    def complete_request(self, request: Request) -> Call:
        from pytest_optfidelity.llm.inference.batch_decoder import DecodeRequest
        from pytest_optfidelity.llm.inference.model import InferenceError
        from pytest_optfidelity.llm.inference.sampler import describe_sampling

        seed = self._sampling.seed + request.sample
        try:
            with self._lock:
                decoder = self._decoder = self._decoder or self._start_decoder()
                context = decoder.context
                prompt_tokens = context.model.tokenize_chat(request.messages)
                (future,) = decoder.submit_requests([DecodeRequest(prompt_tokens, self._max_tokens, seed)])
            result = future.result()
        except InferenceError as error:
            raise GenerationError(f"llama.cpp failed: {error}") from None
        return Call(
            text=result.text,
            endpoint=self.identity.model,
            messages=request.messages,
            parameters={
                **describe_sampling(self._sampling.temperature),
                "max_tokens": self._max_tokens,
                "seed": seed,
                "device": context.device_name,
                "n_gpu_layers": context.model.gpu_layer_count,
                "n_ctx": context.capacity,
                "n_seq_max": context.sequence_count,
                "flash_attn": context.uses_flash_attention,
            },
            model=context.model.name,
            finish_reason="length" if result.is_truncated else "stop",
            latency_s=result.latency_s,
            input_tokens=len(prompt_tokens),
            output_tokens=len(result.tokens),
        )

    def close(self) -> None:
        with self._lock:
            self._decoder = None
            self._resources.close()

    def _resolve_path(self) -> Path:
        return self._source if isinstance(self._source, Path) else self._source.download_file()

    def _estimate_workload(self, vocabulary: LlamaModel, questions: Sequence[Question]) -> Workload:
        from pytest_optfidelity.llm.inference.context import Workload

        prompt_lengths = {
            (system, stages): len(vocabulary.tokenize_text("\n".join([system or "", *stages])))
            for system, stages in {(question.system, question.stages) for question in questions}
        }

        def compute_lengths(reply_length: int) -> list[int]:
            turn_length = min(reply_length, self._max_tokens) + _TEMPLATE_TOKEN_COUNT
            lengths = (length + len(stages) * turn_length for (_, stages), length in prompt_lengths.items())
            return [min(length, vocabulary.context_length) for length in lengths]

        typical_lengths = compute_lengths(_TYPICAL_REPLY_LENGTH)
        max_length = max(compute_lengths(self._max_tokens))
        return Workload(len(questions), max(typical_lengths), round(fmean(typical_lengths)), max_length)

    def _start_decoder(self) -> BatchDecoder:
        from loky import cpu_count

        from pytest_optfidelity.llm.inference.batch_decoder import BatchDecoder
        from pytest_optfidelity.llm.inference.context import LlamaContext
        from pytest_optfidelity.llm.inference.model import InferenceError, LlamaModel

        # This count respects CPU affinity and a container's quota, which llama.cpp's default does not.
        thread_count = cpu_count(only_physical_cores=True)
        with ExitStack() as resources:
            try:
                model = resources.enter_context(closing(LlamaModel(self._path)))
                context = LlamaContext(
                    model, self._workload, max_sequences=self._max_sequences, thread_count=thread_count
                )
            except InferenceError as error:
                raise SetupError(str(error)) from None
            resources.callback(context.close)
            decoder = resources.enter_context(closing(BatchDecoder(context, self._sampling.temperature)))
            self._resources = resources.pop_all()
        return decoder


def _import_extra(module_name: str) -> ModuleType:
    try:
        return import_module(module_name)
    except ImportError as error:
        raise SetupError(
            f"GGUF models require the `llama` extra ({error}): pip install 'pytest-optfidelity[llama]'"
        ) from None


def _compute_fingerprint(path: Path) -> str:
    """Return a hash of evenly spaced blocks of the file at `path`. A full hash would take longer than a replay."""
    size = path.stat().st_size
    digest = sha256(str(size).encode())
    with path.open("rb") as file:
        for offset in range(0, size, max(size // _FINGERPRINT_BLOCK_COUNT, _FINGERPRINT_BLOCK_BYTES)):
            file.seek(offset)
            digest.update(file.read(_FINGERPRINT_BLOCK_BYTES))
    return digest.hexdigest()
