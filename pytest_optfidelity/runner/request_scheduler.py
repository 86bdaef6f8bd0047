"""Runs the sample jobs: on a thread pool for a thread-safe backend, and otherwise on the main thread."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from pytest_optfidelity.llm.backends.gguf import MAX_BATCH_SIZE, GgufBackend
from pytest_optfidelity.llm.client import CachingClient
from pytest_optfidelity.llm.protocol import Question
from pytest_optfidelity.runner.fidelity_test import FidelityTest
from pytest_optfidelity.runner.sample_job import SampleJob

if TYPE_CHECKING:
    from multiprocessing.pool import AsyncResult, ThreadPool

DEFAULT_CONCURRENCY = 8


class RequestScheduler:
    def __init__(
        self,
        clients: Mapping[str, CachingClient],
        create_job: Callable[[FidelityTest, Question], SampleJob],
        concurrency: int | None,
        process_count: int,
    ) -> None:
        """Divide `concurrency` for remote requests among `process_count` workers.

        A GGUF model uses a separate thread pool.
        """
        self._clients, self._create_job = clients, create_job
        self._remote_thread_count = max((concurrency or DEFAULT_CONCURRENCY) // process_count, 1)
        self._gguf_thread_count = min(concurrency or MAX_BATCH_SIZE, MAX_BATCH_SIZE)
        # Keyed by whether the pool is for GGUF models.
        self._thread_pools: dict[bool, ThreadPool] = {}
        self._started_jobs: dict[FidelityTest, dict[SampleJob, AsyncResult[None] | None]] = {}
        # The answers of these LLMs are read on the main thread, which is faster than contending for the GIL.
        self.recorded_llms: set[str] = set()
        # Only one GGUF model is in memory at a time. The tests of the others are deferred.
        self._active_model: GgufBackend | None = None
        self._deferred_tests: dict[FidelityTest, None] = {}
        self.completed_count = 0

    def start_test(self, test: FidelityTest) -> None:
        """Start the requests of `test` in the background, unless its backend is not thread-safe."""
        client = self._clients[test.test_id.llm]
        if test in self._started_jobs or not client.backend.is_concurrent:
            return
        jobs = (self._create_job(test, question) for question in test.iterate_samples())
        if test.test_id.llm in self.recorded_llms:
            self._started_jobs[test] = dict.fromkeys(jobs)
            for job in self._started_jobs[test]:
                self._run_job(job, client)
            return
        if isinstance(client.backend, GgufBackend):
            self._active_model = self._active_model or client.backend
            if client.backend is not self._active_model:
                self._deferred_tests[test] = None
                return
        thread_pool = self._get_thread_pool(is_gguf=client.backend is self._active_model)
        self._started_jobs[test] = {job: thread_pool.apply_async(self._run_job, [job, client]) for job in jobs}

    def is_started(self, test: FidelityTest) -> bool:
        return test in self._started_jobs

    def wait_for_test(self, test: FidelityTest, timeout: float) -> bool:
        """Return whether the started requests of `test` are complete, waiting up to `timeout` seconds for each."""
        self._start_deferred_test(test)
        for result in filter(None, self._started_jobs.get(test, {}).values()):
            result.wait(timeout)
            if not result.ready():
                return False
        return True

    def finish_test(self, test: FidelityTest) -> list[SampleJob]:
        """Return the jobs of `test` once all their requests are complete."""
        self.start_test(test)
        self._start_deferred_test(test)
        if started_jobs := self._started_jobs.pop(test, None):
            for result in filter(None, started_jobs.values()):
                result.get()
            return list(started_jobs)
        jobs = [self._create_job(test, question) for question in test.iterate_samples()]
        for job in jobs:
            self._run_job(job, self._clients[test.test_id.llm])
        return jobs

    def unload_model(self) -> None:
        """Unload the GGUF model. Its unfinished requests fail."""
        if self._active_model:
            self._active_model.close()
            self._active_model = None

    def close(self) -> None:
        for thread_pool in self._thread_pools.values():
            thread_pool.terminate()
        for client in self._clients.values():
            client.backend.close()

    def _start_deferred_test(self, test: FidelityTest) -> None:
        """If `test` is deferred, finish the active model's requests and switch to the model of `test`."""
        if test not in self._deferred_tests:
            return
        for started_test, jobs in self._started_jobs.items():
            if self._clients[started_test.test_id.llm].backend is self._active_model:
                for result in filter(None, jobs.values()):
                    result.wait()
        self.unload_model()
        deferred_tests, self._deferred_tests = self._deferred_tests, {}
        for deferred_test in (test, *deferred_tests):
            self.start_test(deferred_test)

    def _get_thread_pool(self, *, is_gguf: bool) -> ThreadPool:
        if is_gguf not in self._thread_pools:
            from multiprocessing.pool import ThreadPool

            # Its threads are daemons, so unlike those of concurrent.futures they cannot delay the exit after Ctrl-C.
            self._thread_pools[is_gguf] = ThreadPool(self._gguf_thread_count if is_gguf else self._remote_thread_count)
        return self._thread_pools[is_gguf]

    def _run_job(self, job: SampleJob, client: CachingClient) -> None:
        job.request_answers(client)
        self.completed_count += 1
