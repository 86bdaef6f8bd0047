"""A llama.cpp context whose KV cache is shared by many sequences and sized to the free memory."""

import ctypes
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import llama_cpp
import numpy as np
from numpy.typing import NDArray

from pytest_optfidelity.llm.inference.devices import CpuLoadMonitor, query_cpu, query_gpus
from pytest_optfidelity.llm.inference.model import InferenceError, LlamaModel
from pytest_optfidelity.llm.inference.native_log import capture_native_log

MAX_SEQUENCE_COUNT = llama_cpp.llama_max_parallel_sequences()
# A CPU is compute-bound at this batch size, so a larger one only adds latency and memory.
CPU_SEQUENCE_COUNT = 32
GPU_BATCH_SIZE, CPU_BATCH_SIZE = 2048, 512
_MIB = 2**20
# For the compute buffers and the driver's workspace.
_RESERVED_BYTES = 512 * _MIB
_GPU_MEMORY_FRACTION, _CPU_MEMORY_FRACTION = 0.85, 0.5
_STATUS_CACHE_FULL = 1


@dataclass(frozen=True, slots=True)
class Workload:
    """The expected sequence count and lengths, in tokens, that determine the size of a context."""

    request_count: int
    # The minimum KV cache size. No context is created if this does not fit.
    min_length: int
    # The KV cache size per sequence. One sequence gets `max_length`, if memory allows.
    typical_length: int
    max_length: int


class LlamaContext:
    def __init__(self, model: LlamaModel, workload: Workload, *, max_sequences: int | None, thread_count: int) -> None:
        """Allocate the largest context that `workload` can use, for at most `max_sequences` concurrent sequences."""
        self.model, self.thread_count = model, thread_count
        self.is_on_gpu = model.gpu_layer_count > 0
        if self.is_on_gpu:
            devices = query_gpus()
            usable_bytes = _GPU_MEMORY_FRACTION * sum(device.free_bytes for device in devices) - _RESERVED_BYTES
        else:
            devices = [query_cpu()]
            # Memory-mapped weights count as available memory.
            usable_bytes = _CPU_MEMORY_FRACTION * (devices[0].free_bytes - llama_cpp.llama_model_size(model.handle))
        self.device_name = ", ".join(device.name for device in devices)
        self.batch_size = GPU_BATCH_SIZE if self.is_on_gpu else CPU_BATCH_SIZE
        default_count = MAX_SEQUENCE_COUNT if self.is_on_gpu else CPU_SEQUENCE_COUNT
        sequence_count = min(max_sequences or default_count, workload.request_count, MAX_SEQUENCE_COUNT)
        token_bytes = self._estimate_token_bytes()
        capacity = max(sequence_count * workload.typical_length, workload.max_length)
        capacity = max(min(capacity, int(usable_bytes / token_bytes)), workload.min_length)
        free_bytes = max(sum(device.free_bytes for device in devices), 0)
        cause = f"{free_bytes // _MIB} MiB are free"
        # A failed allocation returns an error on a GPU, but triggers the OOM killer on a CPU.
        while self.is_on_gpu or capacity * token_bytes <= free_bytes:
            self.sequence_count = min(sequence_count, max(capacity // workload.typical_length, 1))
            with capture_native_log() as log:
                self._handle = llama_cpp.llama_init_from_model(model.handle, self._build_parameters(capacity))
            if self._handle:
                self.capacity: int = llama_cpp.llama_n_ctx(self._handle)
                self.batch_size = llama_cpp.llama_n_batch(self._handle)
                self.uses_flash_attention = "Flash Attention enabled" in log.text
                # Without this kernel every token attends to the cells of all sequences, so the cost is quadratic.
                if not max_sequences and "Flash Attention over K/V rows enabled" not in log.text:
                    self.sequence_count = min(self.sequence_count, CPU_SEQUENCE_COUNT)
                self._memory = llama_cpp.llama_get_memory(self._handle)
                self._allocate_batch()
                self._load_monitor = CpuLoadMonitor(thread_count)
                return
            if capacity == workload.min_length and self.batch_size == CPU_BATCH_SIZE:
                cause += f" ({log.format_errors()})"
                break
            capacity, self.batch_size = max(capacity // 2, workload.min_length), CPU_BATCH_SIZE
        raise InferenceError(
            f"not enough memory on {self.device_name}: a context of {workload.min_length} tokens needs about "
            f"{workload.min_length * token_bytes // _MIB} MiB besides the weights, and {cause}; "
            "free memory, or use a smaller model or quantization"
        )

    @property
    def supports_prefix_sharing(self) -> bool:
        """Return whether slots can share a prefix. A recurrent model's state cannot be truncated to a prefix."""
        handle = self.model.handle
        return not (llama_cpp.llama_model_is_recurrent(handle) or llama_cpp.llama_model_is_hybrid(handle))

    def close(self) -> None:
        with capture_native_log():
            llama_cpp.llama_free(self._handle)

    def decode_batch(
        self, tokens: Sequence[int], positions: Sequence[int], slots: Sequence[int], output_indices: Sequence[int]
    ) -> NDArray[np.float32] | None:
        """Run one forward pass and return the logits at `output_indices`, or None if the KV cache is full.

        The result is a view that the next call overwrites.
        """
        if not self.is_on_gpu:
            thread_count = self._load_monitor.choose_thread_count()
            llama_cpp.llama_set_n_threads(self._handle, thread_count, thread_count)
        self._batch.n_tokens = token_count = len(tokens)
        self._tokens[:token_count], self._positions[:token_count], self._slots[:token_count] = tokens, positions, slots
        self._output_flags[:] = 0
        self._output_flags[list(output_indices)] = 1
        if (status := llama_cpp.llama_decode(self._handle, self._batch)) == _STATUS_CACHE_FULL:
            return None
        if status != 0:
            raise InferenceError(f"llama_decode failed with status {status}")
        shape = len(output_indices), self.model.vocabulary_size
        if not output_indices:
            return np.empty(shape, np.float32)
        return np.ctypeslib.as_array(llama_cpp.llama_get_logits(self._handle), shape)

    def truncate_slot(self, slot: int, length: int) -> None:
        llama_cpp.llama_memory_seq_rm(self._memory, slot, length, -1)

    def share_prefix(self, source_slot: int, target_slot: int, length: int) -> None:
        """Add the first `length` cells of `source_slot` to `target_slot`. No tensor data is copied."""
        llama_cpp.llama_memory_seq_cp(self._memory, source_slot, target_slot, 0, length)

    def _estimate_token_bytes(self) -> int:
        """Return the size of one KV cache cell: 16-bit keys and values, and a column of the attention mask."""
        handle = self.model.handle
        head_count = max(llama_cpp.llama_model_n_head(handle), 1)
        key_length, value_length = (
            int(self.model.get_hyperparameter(f"attention.{name}") or llama_cpp.llama_model_n_embd(handle) / head_count)
            for name in ("key_length", "value_length")
        )
        layer_values = (llama_cpp.llama_model_n_head_kv(handle) or head_count) * (key_length + value_length)
        return int(2 * (llama_cpp.llama_model_n_layer(handle) * layer_values + self.batch_size))

    def _build_parameters(self, capacity: int) -> Any:
        parameters = llama_cpp.llama_context_default_params()
        parameters.n_ctx = capacity
        parameters.n_batch = parameters.n_ubatch = self.batch_size
        parameters.n_seq_max = parameters.n_outputs_max = self.sequence_count
        parameters.n_threads = parameters.n_threads_batch = self.thread_count
        # With one buffer for each sequence, llama.cpp splits a batch at every unused slot and copies shared prefixes.
        parameters.kv_unified = True
        # A sliding-window cache would discard the prefixes that other sequences share.
        parameters.swa_full = True
        parameters.flash_attn_type = llama_cpp.LLAMA_FLASH_ATTN_TYPE_AUTO
        return parameters

    def _allocate_batch(self) -> None:
        """Allocate a `llama_batch` backed by NumPy arrays, so that it can be filled without a Python loop."""
        self._tokens, self._positions, self._slots = np.zeros((3, self.batch_size), np.int32)
        self._output_flags = np.zeros(self.batch_size, np.int8)
        self._slot_counts = np.ones(self.batch_size, np.int32)
        self._slot_pointers = self._slots.ctypes.data + self._slots.itemsize * np.arange(self.batch_size, dtype=np.intp)
        int_pointer = ctypes.POINTER(ctypes.c_int32)
        self._batch = llama_cpp.llama_batch(
            token=self._tokens.ctypes.data_as(int_pointer),
            pos=self._positions.ctypes.data_as(int_pointer),
            n_seq_id=self._slot_counts.ctypes.data_as(int_pointer),
            seq_id=self._slot_pointers.ctypes.data_as(ctypes.POINTER(int_pointer)),
            logits=self._output_flags.ctypes.data_as(ctypes.POINTER(ctypes.c_int8)),
        )
