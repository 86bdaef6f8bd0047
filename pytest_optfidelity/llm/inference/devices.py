"""Queries the compute devices available to llama.cpp, and their free memory and load."""

import ctypes
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import llama_cpp
import psutil

_DEVICE_TYPE_GPU, _DEVICE_TYPE_INTEGRATED_GPU = 1, 2
_LOAD_INTERVAL_S = 0.25
# In cores.
_NEGLIGIBLE_LOAD = 0.3
_CGROUP_DIRECTORY = Path("/sys/fs/cgroup")


@dataclass(frozen=True, slots=True)
class Device:
    name: str
    free_bytes: int


def query_gpus() -> list[Device]:
    """Return the GPUs that llama.cpp offloads to: the discrete ones, or the integrated ones if there are none."""
    # llama-cpp-python has no bindings for these functions. Except on Windows, a handle also resolves its dependencies.
    bindings = llama_cpp.llama_cpp
    registry, base = (
        bindings.load_shared_library(name if sys.platform == "win32" else "llama", bindings._base_path)
        for name in ("ggml", "ggml-base")
    )
    registry.ggml_backend_dev_get.restype = ctypes.c_void_p
    base.ggml_backend_dev_description.restype = ctypes.c_char_p
    gpus: dict[int, list[Device]] = {_DEVICE_TYPE_GPU: [], _DEVICE_TYPE_INTEGRATED_GPU: []}
    for index in range(registry.ggml_backend_dev_count()):
        handle = ctypes.c_void_p(registry.ggml_backend_dev_get(ctypes.c_size_t(index)))
        if (device_type := base.ggml_backend_dev_type(handle)) in gpus:
            free_bytes, total_bytes = ctypes.c_size_t(), ctypes.c_size_t()
            base.ggml_backend_dev_memory(handle, ctypes.byref(free_bytes), ctypes.byref(total_bytes))
            gpus[device_type].append(Device(base.ggml_backend_dev_description(handle).decode(), free_bytes.value))
    return gpus[_DEVICE_TYPE_GPU] or gpus[_DEVICE_TYPE_INTEGRATED_GPU]


def query_cpu() -> Device:
    """Return the CPU with the available system memory, limited by the container's cgroup if there is one."""
    free_bytes = psutil.virtual_memory().available
    # The file is absent outside a Linux container, and contains `max` if there is no limit.
    with suppress(OSError, ValueError):
        limit_bytes = int((_CGROUP_DIRECTORY / "memory.max").read_text())
        statistics = dict(line.split() for line in (_CGROUP_DIRECTORY / "memory.stat").read_text().splitlines())
        free_bytes = min(free_bytes, limit_bytes - int(statistics["anon"]))
    return Device("CPU", free_bytes)


class CpuLoadMonitor:
    """Limits the thread count to the number of cores that other processes do not use.

    llama.cpp's threads spin at a barrier after each operation, so one descheduled thread stalls all of them. Two
    threads on two busy cores are about ten times slower than one.
    """

    def __init__(self, max_thread_count: int) -> None:
        self._max_thread_count = self._thread_count = max_thread_count
        self._previous_times = self._read_times()

    def choose_thread_count(self) -> int:
        if time.monotonic() - self._previous_times[0] >= _LOAD_INTERVAL_S:
            times = self._read_times()
            wall_s, busy_s, process_s = (now - before for now, before in zip(times, self._previous_times, strict=True))
            other_load = busy_s / wall_s - min(process_s / wall_s, self._thread_count)
            free_core_count = int((psutil.cpu_count() or 1) - other_load + _NEGLIGIBLE_LOAD)
            self._thread_count, self._previous_times = min(max(free_core_count, 1), self._max_thread_count), times
        return self._thread_count

    @staticmethod
    def _read_times() -> tuple[float, float, float]:
        """Return the wall-clock time, the system-wide CPU time and the CPU time of this process."""
        system_times = psutil.cpu_times()
        busy_s = system_times.user + system_times.system + getattr(system_times, "nice", 0)
        return time.monotonic(), busy_s, time.process_time()
