"""Usage accounting for a run, and enforcement of its token and cost caps."""

import threading
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from pytest_optfidelity.errors import SetupError
from pytest_optfidelity.llm.protocol import Call, GenerationError

# Used for a reply without usage data. Formulas take more tokens than prose, and an overestimate respects the cap.
_CHARACTERS_PER_TOKEN = 3

CacheEvent = Literal["reused_calls", "unverified_calls", "outdated_calls"]


class Price(BaseModel):
    """The cost of one million input tokens and of one million output tokens."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    input: Annotated[float, Field(ge=0)]
    output: Annotated[float, Field(ge=0)]

    def compute_cost(self, input_tokens: float, output_tokens: float) -> float:
        return (input_tokens * self.input + output_tokens * self.output) / 1e6


def estimate_tokens(*texts: str) -> int:
    return sum(map(len, texts)) // _CHARACTERS_PER_TOKEN


def format_usage(totals: Mapping[str, float]) -> list[str]:
    """Return the summary lines for the sum of `Budget.drain_usage` results."""
    usage = Counter(totals)
    if not usage:
        return []
    cost = f", costing {usage['cost']:.4g}" if usage["cost"] else ""
    lines = [f"new calls: {usage['calls']}, of {usage['tokens']} tokens{cost}"] if usage["calls"] else []
    lines.append(f"reused answers: {usage['reused_calls']}")
    if usage["unverified_calls"]:
        lines[-1] += f" ({usage['unverified_calls']} with the served model unchecked: the server did not respond)"
    if usage["outdated_calls"]:
        lines.append(f"recorded answers not reused because the model changed: {usage['outdated_calls']}")
    return lines


class Budget:
    """Enforces the token and cost caps. Each new or in-flight request is estimated at the maximum usage seen so far."""

    def __init__(self, caps: Mapping[str, float], worker_count: int = 1) -> None:
        """Divide `caps`, with the optional keys `tokens` and `cost`, equally among `worker_count` processes."""
        self._caps = {unit: cap / worker_count for unit, cap in caps.items()}
        self._cap_prefix = "this worker's share of " if worker_count > 1 else ""
        self._totals: Counter[Any] = Counter()
        self._max_call_usage: Counter[Any] = Counter()
        self._drained_totals: Counter[Any] = Counter()
        self._in_flight_count = 0
        self._condition = threading.Condition()

    def charge_request(self, price: Price | None, send_request: Callable[[], Call]) -> Call:
        """Call `send_request` once the caps allow it, and record its usage at `price` even if the reply is unusable."""
        with self._condition:
            self._condition.wait_for(lambda: not (self._caps and self._in_flight_count) or self._has_remaining_budget())
            if unit := self._find_exceeded_cap(1):
                raise SetupError(
                    f"stopped at {self._cap_prefix}the cap on {unit}: {self._totals[unit]:.6g} of "
                    f"{self._caps[unit]:.6g} is used; a rerun resumes from the recorded answers"
                )
            self._in_flight_count += 1
        call = None
        try:
            return (call := send_request())
        except (GenerationError, SetupError) as error:
            call = getattr(error, "billed_call", None)
            raise
        finally:
            with self._condition:
                if call is not None:
                    self._totals.update(usage := _compute_usage(call, price))
                    self._max_call_usage |= Counter(usage)
                self._in_flight_count -= 1
                self._condition.notify_all()

    def count_cache_event(self, event: CacheEvent) -> None:
        with self._condition:
            self._totals[event] += 1

    def drain_usage(self) -> dict[str, float]:
        """Return the increase in `calls`, `tokens`, `cost` and each `CacheEvent` since the previous call."""
        with self._condition:
            increase, self._drained_totals = self._totals - self._drained_totals, self._totals.copy()
        return dict(increase)

    def _has_remaining_budget(self) -> bool:
        return bool(self._max_call_usage) and not self._find_exceeded_cap(self._in_flight_count + 1)

    def _find_exceeded_cap(self, call_count: int) -> str | None:
        projected = {unit: self._totals[unit] + call_count * self._max_call_usage[unit] for unit in self._caps}
        return next((unit for unit, cap in self._caps.items() if projected[unit] > cap * (1 + 1e-9)), None)


def _compute_usage(call: Call, price: Price | None) -> dict[str, Any]:
    input_tokens = call.input_tokens or estimate_tokens(*(message["content"] for message in call.messages))
    output_tokens = call.output_tokens or estimate_tokens(call.text)
    cost = price.compute_cost(input_tokens, output_tokens) if price else 0.0
    return {"calls": 1, "tokens": input_tokens + output_tokens, "cost": cost}
