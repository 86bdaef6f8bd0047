"""Continuous batching: one thread decodes every submitted request, and refills a slot as soon as it is free."""

import random
import threading
import time
from collections import deque
from collections.abc import Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from pytest_optfidelity.llm.inference.context import LlamaContext
from pytest_optfidelity.llm.inference.model import InferenceError
from pytest_optfidelity.llm.inference.native_log import capture_native_log
from pytest_optfidelity.llm.inference.sampler import INVALID_TOKEN, sample_tokens

# A sequence waits one pass for a prefix that another is computing only if that saves this many tokens.
_MIN_DEFERRED_PREFIX_LENGTH = 32
# A request is admitted only if each active sequence can then grow by this many tokens.
_GROWTH_RESERVE = 64
# This many tokens saturate a CPU. More prompts in the pass would only add masked attention between them.
_CPU_PREFILL_LENGTH = 64
_SAMPLING_CHUNK_ROWS = 16
_MAX_SAMPLING_THREAD_COUNT = 8


@dataclass(frozen=True, slots=True)
class DecodeRequest:
    prompt_tokens: Sequence[int]
    max_tokens: int
    seed: int


@dataclass(frozen=True, slots=True)
class DecodeResult:
    # Without the end-of-generation token.
    tokens: list[int]
    text: str
    is_truncated: bool
    # From admission to the last token. Time in the queue is excluded.
    latency_s: float


@dataclass(slots=True, eq=False)
class _Sequence:
    request: DecodeRequest
    # The prompt, followed by the output so far.
    tokens: list[int]
    generator: random.Random
    future: Future[DecodeResult] = field(default_factory=Future)
    start_time: float = 0.0
    # Assigned when its first token is scheduled.
    slot: int | None = None
    is_prefilled: bool = False


class BatchDecoder:
    """A thread-safe continuous-batching decoder. The caller must close `context` after `close` returns."""

    def __init__(self, context: LlamaContext, temperature: float) -> None:
        self.context, self._model, self._temperature = context, context.model, temperature
        self._suppressed_tokens = self._model.get_suppressed_tokens()
        # With one slot nothing is reused, so that an output does not depend on the requests before it.
        self._shares_prefixes = context.supports_prefix_sharing and context.sequence_count > 1
        # For each slot, the prompt tokens that are cached or scheduled, and how many of its tokens are cached.
        self._slot_tokens = np.full((context.sequence_count, 0), INVALID_TOKEN, np.int32)
        self._cached_lengths = np.zeros(context.sequence_count, np.intp)
        # Least recently used first. A free slot keeps its cells for a later turn of the conversation.
        self._free_slots = list(range(context.sequence_count))
        self._active: list[_Sequence] = []
        self._queue: deque[_Sequence] = deque()
        # From a preemption until a sequence finishes, so that the preempted sequence is not recomputed repeatedly.
        self._is_admission_paused = False
        self._condition = threading.Condition()
        self._shutdown_error: BaseException | None = None
        self._sampling_pool = ThreadPoolExecutor(min(context.thread_count, _MAX_SAMPLING_THREAD_COUNT))
        self.prefill_token_count = self.preemption_count = 0
        self._thread = threading.Thread(target=self._run_loop, name="optfidelity-decoder", daemon=True)
        self._thread.start()

    def submit_requests(self, requests: Iterable[DecodeRequest]) -> list[Future[DecodeResult]]:
        """Enqueue `requests` atomically, and return their futures.

        A future raises `InferenceError` if its request fails.
        """
        sequences = [_Sequence(request, [*request.prompt_tokens], random.Random(request.seed)) for request in requests]
        with self._condition:
            for sequence in sequences:
                if self._shutdown_error is not None:
                    sequence.future.set_exception(self._shutdown_error)
                elif not 0 < len(sequence.tokens) < self._model.context_length:
                    message = f"the prompt has {len(sequence.tokens)} tokens, and the model's context length is"
                    sequence.future.set_exception(InferenceError(f"{message} {self._model.context_length}"))
                else:
                    self._queue.append(sequence)
            self._condition.notify()
        return [sequence.future for sequence in sequences]

    def close(self) -> None:
        """Stop after the current forward pass, and fail every unfinished request."""
        with self._condition:
            self._shutdown_error = self._shutdown_error or InferenceError("generation was cancelled")
            self._condition.notify()
        self._thread.join()
        self._sampling_pool.shutdown()

    def _run_loop(self) -> None:
        with capture_native_log() as log:
            try:
                while self._admit_requests():
                    # Prompts are decoded in separate passes: llama.cpp restricts attention to each sequence's cells
                    # only when all sequences in a pass have the same number of tokens.
                    if prefilling := [sequence for sequence in self._active if not sequence.is_prefilled]:
                        self._run_prefill_pass(prefilling)
                    else:
                        self._run_generation_pass()
                    log.clear()
            except InferenceError as error:
                self._shutdown_error = InferenceError(f"{error}: {log.format_errors()}")
            except Exception as error:  # Otherwise the callers would wait forever.
                self._shutdown_error = error
        with self._condition:
            for sequence in (*self._active, *self._queue):
                sequence.future.set_exception(self._shutdown_error)

    def _admit_requests(self) -> bool:
        """Block until there is work, and activate the queued requests that fit in the context.

        Return False on shutdown.
        """
        with self._condition:
            self._condition.wait_for(lambda: self._shutdown_error or self._active or self._queue)
            if self._queue and not self._is_admission_paused:
                reserved_length = sum(len(sequence.tokens) + _GROWTH_RESERVE for sequence in self._active)
                while self._queue and len(self._active) < self.context.sequence_count:
                    reserved_length += len(self._queue[0].tokens) + _GROWTH_RESERVE
                    if self._active and reserved_length > self.context.capacity:
                        break
                    self._active.append(sequence := self._queue.popleft())
                    sequence.start_time = sequence.start_time or time.perf_counter()
            return self._shutdown_error is None

    def _run_prefill_pass(self, sequences: list[_Sequence]) -> None:
        tokens: list[int] = []
        positions: list[int] = []
        slots: list[int] = []
        outputs: dict[int, _Sequence] = {}
        target_length = self.context.batch_size if self.context.is_on_gpu else _CPU_PREFILL_LENGTH
        for sequence in sequences:
            if len(tokens) >= target_length:
                break
            if (slot := self._assign_slot(sequence)) is None:
                continue
            start = int(self._cached_lengths[slot])
            end = min(len(sequence.tokens), start + self.context.batch_size - len(tokens))
            tokens += sequence.tokens[start:end]
            positions += range(start, end)
            slots += [slot] * (end - start)
            if end == len(sequence.tokens):
                outputs[len(tokens) - 1] = sequence
        if self._run_pass(tokens, positions, slots, outputs):
            self.prefill_token_count += len(tokens)

    def _run_generation_pass(self) -> None:
        tokens = [sequence.tokens[-1] for sequence in self._active]
        positions = [len(sequence.tokens) - 1 for sequence in self._active]
        slots = [sequence.slot or 0 for sequence in self._active]
        self._run_pass(tokens, positions, slots, dict(enumerate(self._active)))

    def _run_pass(
        self, tokens: list[int], positions: list[int], slots: list[int], outputs: dict[int, _Sequence]
    ) -> bool:
        """Decode `tokens`, and extend the sequences in `outputs` (keyed by batch index).

        Return False if the KV cache is full.
        """
        if (logits := self.context.decode_batch(tokens, positions, slots, list(outputs))) is None:
            self._reclaim_cells()
            return False
        np.add.at(self._cached_lengths, slots, 1)
        sequences = list(outputs.values())
        for sequence, token in zip(sequences, self._sample_rows(logits, sequences), strict=True):
            self._append_token(sequence, token)
        return True

    def _sample_rows(self, logits: NDArray[np.float32], sequences: list[_Sequence]) -> list[int]:
        if self._suppressed_tokens:
            logits[:, self._suppressed_tokens] = -np.inf
        uniforms = np.array([sequence.generator.random() for sequence in sequences])

        def sample_chunk(rows: slice) -> list[int]:
            return list(sample_tokens(logits[rows], self._temperature, uniforms[rows]).tolist())

        chunks = [slice(start, start + _SAMPLING_CHUNK_ROWS) for start in range(0, len(logits), _SAMPLING_CHUNK_ROWS)]
        map_chunks = self._sampling_pool.map if self.context.is_on_gpu and len(chunks) > 1 else map
        return [token for tokens in map_chunks(sample_chunk, chunks) for token in tokens]

    def _append_token(self, sequence: _Sequence, token: int) -> None:
        sequence.is_prefilled = True
        if token == INVALID_TOKEN:
            self._deactivate_sequence(sequence, keep_cells=False)
            sequence.future.set_exception(InferenceError("the model produced logits that are not finite"))
            return
        if not (is_end := self._model.is_end_token(token)):
            sequence.tokens.append(token)
        prompt_length = len(sequence.request.prompt_tokens)
        max_length = min(prompt_length + sequence.request.max_tokens, self._model.context_length)
        if is_end or len(sequence.tokens) >= max_length:
            self._deactivate_sequence(sequence, keep_cells=self._shares_prefixes)
            latency_s = time.perf_counter() - sequence.start_time
            output = sequence.tokens[prompt_length:]
            sequence.future.set_result(DecodeResult(output, self._model.decode_tokens(output), not is_end, latency_s))

    def _assign_slot(self, sequence: _Sequence) -> int | None:
        """Return the slot of `sequence`, assigning one that starts with the longest cached prefix.

        Return None if another sequence is about to cache a longer prefix.
        """
        if sequence.slot is not None:
            return sequence.slot
        source_slot, shared_length = self._free_slots[0], 0
        if self._shares_prefixes:
            # The last token is always decoded, because its logits are needed.
            matched_lengths = self._match_prefixes(sequence.tokens[:-1])
            available_lengths = np.minimum(matched_lengths, self._cached_lengths)
            source_slot, shared_length = int(available_lengths.argmax()), int(available_lengths.max())
            if matched_lengths.max() >= shared_length + _MIN_DEFERRED_PREFIX_LENGTH:
                return None
        # Reusing a free slot with a mostly matching prefix keeps the other conversations cached.
        is_continuation = source_slot in self._free_slots and 2 * shared_length > self._cached_lengths[source_slot]
        sequence.slot = slot = source_slot if is_continuation else self._free_slots[0]
        self._free_slots.remove(slot)
        self.context.truncate_slot(slot, shared_length if slot == source_slot else 0)
        if slot != source_slot and shared_length:
            self.context.share_prefix(source_slot, slot, shared_length)
        self._cached_lengths[slot] = shared_length
        self._store_slot_tokens(slot, sequence.tokens)
        return slot

    def _match_prefixes(self, tokens: list[int]) -> NDArray[np.intp]:
        """Return, for each slot, the length of its common prefix with `tokens`."""
        length = min(len(tokens), self._slot_tokens.shape[1])
        mismatches = np.ones((len(self._slot_tokens), length + 1), bool)
        mismatches[:, :length] = self._slot_tokens[:, :length] != np.array(tokens[:length], np.int32)
        return np.asarray(mismatches.argmax(axis=1))

    def _store_slot_tokens(self, slot: int, tokens: list[int]) -> None:
        if len(tokens) > self._slot_tokens.shape[1]:
            padding = (0, 0), (0, 2 * len(tokens) - self._slot_tokens.shape[1])
            self._slot_tokens = np.pad(self._slot_tokens, padding, constant_values=INVALID_TOKEN)
        self._slot_tokens[slot, : len(tokens)] = tokens
        self._slot_tokens[slot, len(tokens) :] = INVALID_TOKEN

    def _deactivate_sequence(self, sequence: _Sequence, *, keep_cells: bool) -> None:
        self._active.remove(sequence)
        self._is_admission_paused = False
        if (slot := sequence.slot) is not None:
            self._free_slots.append(slot)
            if keep_cells:
                self._store_slot_tokens(slot, sequence.tokens[: self._cached_lengths[slot]])
            else:
                self._clear_slot(slot)
        sequence.slot, sequence.is_prefilled = None, False

    def _clear_slot(self, slot: int) -> None:
        self.context.truncate_slot(slot, 0)
        self._cached_lengths[slot] = 0
        self._store_slot_tokens(slot, [])

    def _reclaim_cells(self) -> None:
        """Free KV cache cells by evicting an idle slot, or by preempting the newest sequence, which resumes later."""
        if cached_slots := [slot for slot in self._free_slots if self._cached_lengths[slot]]:
            self._clear_slot(cached_slots[0])
            return
        self._deactivate_sequence(sequence := self._active[-1], keep_cells=False)
        if self._active:
            self.preemption_count += 1
            self._is_admission_paused = True
            with self._condition:
                self._queue.appendleft(sequence)
        else:
            message = f"not enough memory on {self.context.device_name}: the conversation exceeds the"
            sequence.future.set_exception(InferenceError(f"{message} {self.context.capacity} tokens that fit"))
