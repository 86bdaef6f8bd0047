"""Scores many answers in worker processes. Each worker runs one answer at a time, so it can be killed independently."""

import os
import pickle
import time
from collections.abc import Iterable
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any, NamedTuple

import loky

from pytest_optfidelity.config.options import Options
from pytest_optfidelity.equivalence.result import Result, UndecidedCause, Verdict
from pytest_optfidelity.errors import MissingLibraryError, SetupError
from pytest_optfidelity.runner.worker_pool import create_executor

if TYPE_CHECKING:
    from pytest_optfidelity.frontends.dispatch import Part
    from pytest_optfidelity.spec.loaded_spec import Spec

_SPEC_CACHE_SIZE = 64
# The workers of earlier calls, by owner process id, so that a training loop starts them only once.
_idle_workers: dict[int, list[Any]] = {}


class _RunningTask(NamedTuple):
    position: int
    worker: Any
    deadline: float


def score_batch(
    pairs: Iterable[tuple[Spec, str]],
    *,
    part: Part | None = None,
    solver: str = Options.solver,
    time_limit: float = Options.time_limit,
    unsafe_code: bool = False,
    timeout: float = 120.0,
    workers: int | None = None,
) -> list[Result]:
    """Return `score(spec, answer)` for each of `pairs`, in order, using `workers` processes (default: one per core).

    An answer is `undecided` if it exceeds `timeout` seconds, crashes its worker or requires a missing library.
    """
    worker_count = loky.cpu_count() if workers is None else workers
    if worker_count < 1 or not timeout > 0:
        raise SetupError(f"`workers` must be at least 1 and `timeout` positive, got {workers} and {timeout}")
    score_pair = partial(_score_pair, part=part, solver=solver, time_limit=time_limit, unsafe_code=unsafe_code)
    pickle_spec = lru_cache(_SPEC_CACHE_SIZE)(pickle.dumps)
    results: dict[int, Result] = {}
    running: dict[Future[Result], _RunningTask] = {}
    try:
        for position, (spec, answer) in enumerate(pairs):
            if not isinstance(answer, str):
                raise TypeError(f"the answer of pair {position} must be a str, got {type(answer).__name__}")
            pickled_spec = pickle_spec(spec)
            while len(running) >= worker_count:
                results |= _collect_results(running, timeout)
            worker, future = _submit_to_idle_worker(partial(score_pair, pickled_spec, answer))
            running[future] = _RunningTask(position, worker, time.monotonic() + timeout)
        while running:
            results |= _collect_results(running, timeout)
    finally:
        for task in running.values():
            task.worker.shutdown(kill_workers=True)
    return [results[position] for position in range(len(results))]


def _submit_to_idle_worker(task: partial[Result]) -> tuple[Any, Future[Result]]:
    while True:
        try:
            worker = _idle_workers[os.getpid()].pop()
        except LookupError:
            worker = create_executor(1)
            return worker, worker.submit(task)
        try:
            return worker, worker.submit(task)
        except BrokenExecutor:
            # The worker was killed externally while it was idle.
            worker.shutdown()


def _collect_results(running: dict[Future[Result], _RunningTask], timeout: float) -> dict[int, Result]:
    """Wait until a task in `running` completes or exceeds `timeout`. Remove those tasks, and return their results."""
    wait(running, min(min(task.deadline for task in running.values()) - time.monotonic(), 3600), FIRST_COMPLETED)
    results = {}
    for future, task in list(running.items()):
        if future.done() and not isinstance(future.exception(), BrokenExecutor):
            _idle_workers.setdefault(os.getpid(), []).append(running.pop(future).worker)
            results[task.position] = future.result()
        elif future.done():
            running.pop(future).worker.shutdown()
            results[task.position] = _build_undecided_result(
                "the worker process crashed", UndecidedCause.INTERNAL_ERROR
            )
        elif time.monotonic() >= task.deadline:
            running.pop(future).worker.shutdown(kill_workers=True)
            reason = f"judging exceeded the time limit for one answer, timeout={timeout:g} s"
            results[task.position] = _build_undecided_result(reason, UndecidedCause.TIME_LIMIT)
    return results


def _score_pair(pickled_spec: bytes, answer: str, **options: Any) -> Result:
    from pytest_optfidelity.api import score

    spec = _unpickle_spec(pickled_spec)
    try:
        return score(spec, answer, **options)
    except MissingLibraryError as error:
        return _build_undecided_result(str(error), UndecidedCause.UNSUPPORTED)
    except SetupError:
        raise
    except Exception as error:
        return _build_undecided_result(f"judging raised {type(error).__name__}: {error}", UndecidedCause.INTERNAL_ERROR)


_unpickle_spec = lru_cache(_SPEC_CACHE_SIZE)(pickle.loads)


def _build_undecided_result(reason: str, cause: UndecidedCause) -> Result:
    return Result(Verdict.UNDECIDED, reason=reason, undecided_cause=cause)
