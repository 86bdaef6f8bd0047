"""Runs the functions of `tasks` in this process or, once workers are started, in one process per core."""

import atexit
import gc
import os
import signal
import threading
import time
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Executor, Future
from functools import partial
from typing import Any

# Below this answer count, judging takes less time than starting the workers.
MIN_PARALLEL_ANSWER_COUNT = 64
_MAX_WORKER_COUNT = 8


class WorkerPool:
    def __init__(self) -> None:
        self._executor: Executor | None = None
        self._retry_executor: Executor | None = None
        self._pending_futures: set[Future[Any]] = set()
        self._start_lock = threading.Lock()
        self._is_started = False

    def start_workers(self) -> None:
        """Start the worker processes, unless they are already running or there is only one core."""
        with self._start_lock:
            if not self._is_started:
                import loky

                self._is_started = True
                if (worker_count := min(loky.cpu_count(), _MAX_WORKER_COUNT)) > 1:
                    self._executor = create_executor(worker_count)

    def submit_task[**P, T](self, task: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> Callable[[], T]:
        """Submit `task`, and return a function that blocks for its result.

        Without workers, that function runs `task`.
        """
        bound_task = partial(task, *args, **kwargs)
        if self._executor is None:
            return bound_task
        try:
            self._pending_futures.add(future := self._executor.submit(bound_task))
        except BrokenExecutor:
            return partial(self._run_isolated_task, bound_task)
        future.add_done_callback(self._pending_futures.discard)
        return lambda: (
            self._run_isolated_task(bound_task) if isinstance(future.exception(), BrokenExecutor) else future.result()
        )

    def close(self) -> None:
        for future in list(self._pending_futures):
            future.cancel()
        for executor in filter(None, (self._executor, self._retry_executor)):
            executor.shutdown()

    def _run_isolated_task[T](self, task: Callable[[], T]) -> T:
        """Retry `task` in a separate executor.

        A worker crash fails all tasks of an executor, so this isolates the cause.
        """
        self._retry_executor = self._retry_executor or create_executor(1)
        try:
            return self._retry_executor.submit(task).result()
        except BrokenExecutor:
            self._retry_executor = None
            raise


def create_executor(worker_count: int) -> Executor:
    # Unlike multiprocessing, loky neither forks a process that has threads nor runs the main script again.
    import loky

    executor: Executor = loky.ProcessPoolExecutor(
        worker_count, initializer=_initialize_worker, initargs=(os.getpid(),), env={"OPENBLAS_NUM_THREADS": "1"}
    )
    # The processes start with the first task.
    executor.submit(int)
    return executor


def _initialize_worker(parent_pid: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, args=[parent_pid], daemon=True).start()
    # Unloading the solvers would be the slowest part of shutdown.
    atexit.register(os._exit, 0)
    gc.disable()
    import pytest_optfidelity.runner.judging  # noqa: F401

    # Judging allocates many short-lived objects and few cycles, so the default threshold wastes a tenth of its time.
    gc.freeze()
    gc.set_threshold(50_000)
    gc.enable()


def _exit_with_parent(parent_pid: int) -> None:
    """Exit when process `parent_pid` terminates, since a killed parent cannot shut down its executor."""
    while os.getppid() == parent_pid:
        time.sleep(0.2)
    os._exit(1)
