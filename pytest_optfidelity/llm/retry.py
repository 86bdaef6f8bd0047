"""Retries with exponential backoff, a rate-limit pause shared between threads, and cancellation."""

import random
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic

from pytest_optfidelity.errors import SetupError
from pytest_optfidelity.llm.protocol import Call, TransientError

MAX_RATE_LIMIT_RETRIES = 7
_INITIAL_BACKOFF_S, _MAX_BACKOFF_S, _MAX_RETRY_AFTER_S = 0.5, 30.0, 120.0


class CancellationToken:
    """A cancellation flag shared by all backends of a run. No request starts after `cancel` is called."""

    def __init__(self) -> None:
        self._cancelled = threading.Event()
        self._reason = ""
        self._condition = threading.Condition()
        self.in_flight_count = 0

    def cancel(self, reason: str) -> None:
        self._reason = self._reason or reason
        self._cancelled.set()

    def raise_if_cancelled(self, wait_s: float = 0) -> None:
        """Sleep for `wait_s` seconds, and raise `SetupError` as soon as the run is cancelled."""
        if self._cancelled.wait(wait_s):
            raise SetupError(self._reason)

    @contextmanager
    def track_request(self) -> Iterator[None]:
        """Count the `with` block as an in-flight request. A `SetupError` raised in the block cancels the run."""
        with self._condition:
            self.in_flight_count += 1
        try:
            self.raise_if_cancelled()
            yield
        except SetupError as error:
            self.cancel(str(error))
            raise
        finally:
            with self._condition:
                self.in_flight_count -= 1
                self._condition.notify_all()

    def wait_until_idle(self, timeout: float) -> None:
        with self._condition:
            self._condition.wait_for(lambda: not self.in_flight_count, timeout)


class RetryPolicy:
    """The retry state of one backend."""

    def __init__(self, cancellation: CancellationToken, max_retries: int) -> None:
        self._cancellation, self._max_retries = cancellation, max_retries
        self._resume_time = 0.0
        self._success_count = 0

    def call_with_retry(self, send_request: Callable[[], Call]) -> Call:
        failure_count = rate_limit_count = 0
        observed_success_count = self._success_count
        while True:
            self._cancellation.raise_if_cancelled(max(self._resume_time - monotonic(), 0))
            try:
                call = send_request()
            except TransientError as error:
                if not error.is_rate_limit:
                    failure_count += 1
                elif observed_success_count == self._success_count:
                    rate_limit_count += 1
                else:
                    # Another request succeeded since the last attempt, so the limit is not permanent.
                    rate_limit_count, observed_success_count = 1, self._success_count
                delay_s = error.retry_after_s or _compute_backoff(
                    rate_limit_count if error.is_rate_limit else failure_count
                )
                if delay_s > _MAX_RETRY_AFTER_S:
                    raise SetupError(
                        f"{error}; Retry-After is {delay_s:.0f} s, above the maximum of {_MAX_RETRY_AFTER_S:.0f} s"
                    ) from None
                if failure_count > self._max_retries or rate_limit_count > MAX_RATE_LIMIT_RETRIES:
                    raise
                if error.is_rate_limit:
                    self._resume_time = max(self._resume_time, monotonic() + delay_s)
                self._cancellation.raise_if_cancelled(delay_s * random.uniform(1, 1.25))
            else:
                self._success_count += 1
                return call


def _compute_backoff(failure_count: int) -> float:
    return min(_INITIAL_BACKOFF_S * 2.0 ** (failure_count - 1), _MAX_BACKOFF_S)
