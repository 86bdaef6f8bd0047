"""The schema of contract terms in a spec or in the project settings."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, field_validator, model_validator

from pytest_optfidelity.equivalence.result import METRICS

CUSTOM_PREFIX = "custom_"
PASS_RATE = "pass_rate"

LowerCase = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)
Listed = BeforeValidator(lambda value: value if isinstance(value, list) else [value])
Requirement = Literal["equivalent", "proved", "hidden_instances", "keeps_optimum", "any"]


class Strict(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True, defer_build=True
    )


def build_metric_validator(valid_names: tuple[str, ...]) -> AfterValidator:
    """Return a validator that accepts `valid_names` and custom metric names, which `Hooks.require_metrics` checks."""

    def validate_metric(name: str) -> str:
        if name not in valid_names and not name.startswith(CUSTOM_PREFIX):
            raise ValueError(f"unknown metric `{name}`; expected one of {', '.join(valid_names)}")
        return name

    return AfterValidator(validate_metric)


class Threshold(Strict):
    min: float | None = None
    max: float | None = None

    @model_validator(mode="after")
    def _validate_range(self) -> Self:
        if self.min is None and self.max is None:
            raise ValueError("a threshold requires `min` or `max`")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError(f"`min` ({self.min:g}) is greater than `max` ({self.max:g})")
        return self


class Terms(Strict):
    """One layer of a contract. A term that is omitted is inherited from the previous layer."""

    thresholds: dict[Annotated[str, build_metric_validator(METRICS)], Threshold] = {}
    verdict: Annotated[list[Annotated[Requirement, LowerCase]], Listed] = []
    pass_rate: Annotated[float, Field(ge=0, le=1)] | None = None

    @field_validator("verdict")
    @classmethod
    def _validate_requirements(cls, requirements: list[Requirement]) -> list[Requirement]:
        if len({"equivalent", "keeps_optimum", "any"}.intersection(requirements)) > 1:
            raise ValueError(f"`equivalent`, `keeps_optimum` and `any` are mutually exclusive, in {requirements}")
        return requirements
