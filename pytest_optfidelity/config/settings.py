"""The validated settings of a run: those of pyproject.toml, overridden by the command line."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import BeforeValidator, ConfigDict, TypeAdapter, ValidationError, with_config
from pydantic_core import ErrorDetails

from pytest_optfidelity.config.options import CONTRACT_SETTINGS, OPTIONS, Options, format_option_name
from pytest_optfidelity.config.terms import PASS_RATE, Strict, Terms, Threshold, build_metric_validator
from pytest_optfidelity.equivalence.result import METRICS
from pytest_optfidelity.errors import SetupError
from pytest_optfidelity.llm.backends.factory import Alias
from pytest_optfidelity.llm.budget import Price

if TYPE_CHECKING:
    from pytest_optfidelity.spec.metadata import SpecMetadata

_AliasEntry = Annotated[Alias, BeforeValidator(lambda value: {"model": value} if isinstance(value, str) else value)]
_SuiteMetric = Annotated[str, build_metric_validator((*METRICS, PASS_RATE))]
_CACHE_MODE_FLAGS = ("replay", "refresh")


class TestSelector(Strict):
    """Selects tests by glob patterns, all of which must match."""

    problem: str = "*"
    llm: str = "*"
    prompt: str = "*"
    tag: str = "*"
    difficulty: Literal["easy", "medium", "hard", "*"] = "*"

    def matches_spec(self, spec: SpecMetadata) -> bool:
        return (
            fnmatchcase(spec.name, self.problem)
            and fnmatchcase(spec.difficulty or "", self.difficulty)
            and any(fnmatchcase(tag, self.tag) for tag in ("", *spec.tags))
        )

    def matches_test(self, spec: SpecMetadata, llm: str, prompt: str) -> bool:
        return self.matches_spec(spec) and fnmatchcase(llm, self.llm) and fnmatchcase(prompt, self.prompt)


class ExpectedFailure(TestSelector):
    reason: str = ""
    strict: bool = False


class Override(TestSelector, Terms):
    """Contract settings that override the defaults for the tests that match `patterns`."""


@with_config(ConfigDict(allow_inf_nan=False, coerce_numbers_to_str=True, str_min_length=1))
@dataclass(frozen=True, kw_only=True, eq=False)
class Settings(Options):
    aliases: dict[str, _AliasEntry] = field(default_factory=dict)
    prices: dict[str, Price] = field(default_factory=dict)
    short_options: bool = True
    overrides: tuple[Override, ...] = ()
    xfail: tuple[ExpectedFailure, ...] = ()
    suite: dict[_SuiteMetric, Threshold] = field(default_factory=dict)
    terms: Terms

    root: Path
    working_directory: Path
    # The values before validation, by source.
    project_table: Mapping[str, Any]
    cli_options: Mapping[str, Any]

    def get_base_directory(self, setting: str) -> Path:
        """Return the directory against which a relative path in `setting` is resolved."""
        return self.working_directory if setting in self.cli_options else self.root

    def resolve_path(self, setting: str) -> Path:
        return (self.get_base_directory(setting) / Path(getattr(self, setting)).expanduser()).resolve()

    def is_explicit(self, setting: str) -> bool:
        return setting in self.cli_options or setting in self.project_table

    def get_contract_layers(self, spec: SpecMetadata, llm: str, prompt: str) -> list[Terms]:
        """Return the contract terms for the test of `spec`, `llm` and `prompt`, in order of increasing precedence."""
        return [self.terms, spec.terms, *(entry for entry in self.overrides if entry.matches_test(spec, llm, prompt))]

    def find_expected_failure(self, spec: SpecMetadata, llm: str, prompt: str) -> ExpectedFailure | None:
        spec_entry = ExpectedFailure(reason=spec.xfail) if spec.xfail else None
        return next((entry for entry in self.xfail if entry.matches_test(spec, llm, prompt)), spec_entry)


def load_settings(
    project_table: Mapping[str, Any], cli_options: Mapping[str, Any], *, root: Path, working_directory: Path
) -> Settings:
    """Merge `project_table` and `cli_options`, and validate them.

    Raise `SetupError` with each invalid setting's name.
    """
    project_table = {key: _wrap_scalar(key, value) for key, value in project_table.items()}
    values = {**project_table, **cli_options}
    if cli_options.keys() & _CACHE_MODE_FLAGS:
        values |= {flag: flag in cli_options for flag in _CACHE_MODE_FLAGS}
    values["terms"] = {key: values.pop(key) for key in CONTRACT_SETTINGS if key in values}
    values |= {"project_table": project_table, "cli_options": cli_options}
    try:
        settings = TypeAdapter(Settings).validate_python(
            values | {"root": root, "working_directory": working_directory}
        )
    except ValidationError as error:
        # pydantic also reports a tuple as too short when one of its items is invalid.
        details = [item for item in error.errors() if item["type"] != "too_short"] or error.errors()
        raise SetupError("\n".join(_format_error(item, cli_options, root) for item in details)) from None
    if settings.replay and settings.refresh:
        raise SetupError("--fidelity-replay and --fidelity-refresh are mutually exclusive")
    if settings.update_baseline and not settings.baseline:
        raise SetupError("--fidelity-update-baseline requires --fidelity-baseline=PATH, the file to write")
    return settings


def _wrap_scalar(setting: str, value: object) -> object:
    is_list_option = setting in OPTIONS and isinstance(OPTIONS[setting].default, tuple)
    return [value] if is_list_option and not isinstance(value, list) else value


def _format_error(error: ErrorDetails, cli_options: Mapping[str, Any], root: Path) -> str:
    keys = [str(key) for key in error["loc"] if key != "[key]"]
    table_key = f"{root / 'pyproject.toml'}: tool.optfidelity.{'.'.join(keys).removeprefix('terms.')}"
    cause = "unknown key" if error["type"] == "extra_forbidden" else error["msg"].removeprefix("Value error, ")
    return f"{format_option_name(keys[0]) if keys[0] in cli_options else table_key}: {cause}"
