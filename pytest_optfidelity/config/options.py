"""The options, and the [tool.optfidelity] table. Every pytest run imports this module, so it avoids pydantic."""

from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Literal

from pytest_optfidelity.errors import SetupError

DEFAULT_SPEC_DIRECTORY = "problem_specs"
# Settings with no command-line option.
CONTRACT_SETTINGS = ("thresholds", "verdict", "pass_rate")
TABLE_ONLY_SETTINGS = ("aliases", "prices", "short_options", "overrides", "xfail", "suite", *CONTRACT_SETTINGS)


def define_option(default: object, metavar: str | None, help_text: str, **constraints: float) -> Any:
    """Return a dataclass field. `metavar` is None for a flag, and `constraints` are pydantic's `Field` arguments."""
    return field(default=default, metadata={"metavar": metavar, "help": help_text, **constraints})


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Options:
    """The settings that also have a `--fidelity-` option. A field with a tuple default accepts a list."""

    llm: tuple[str, ...] = define_option(
        (), "NAME", "LLMs to test: gpt-6-sol, openai:NAME, FILE.gguf, hf:OWNER/REPO/FILE.gguf, answers:DIR or an alias"
    )
    prompt: tuple[str, ...] = define_option(
        ("basic",),
        "NAME",
        "basic, expert, cot, pot, self-consistency, modular, all (those six), code, vote or your template",
        min_length=1,
    )
    specs: tuple[str, ...] = define_option(
        (DEFAULT_SPEC_DIRECTORY,), "DIR", "spec directories; `shipped` is the package's library", min_length=1
    )
    specs_only: bool = define_option(False, None, "with no path given, run the specs without the project's other tests")
    templates: str = define_option("prompt_templates", "DIR", "directory of prompt templates")
    report: str = define_option("fidelity-report", "DIR", "output directory of the report")
    samples: int = define_option(1, "N", "answers to generate for each test", ge=1, le=10_000)
    baseline: str | None = define_option(None, "PATH", "baseline file; the run fails on a regression against it")
    update_baseline: bool = define_option(False, None, "write this run's results to the baseline instead of comparing")
    cache: str = define_option("fidelity-cache", "DIR", "directory of recorded answers")
    replay: bool = define_option(False, None, "use recorded answers only; needs no API key")
    refresh: bool = define_option(False, None, "request every answer again, and replace the recorded ones")
    concurrency: int | None = define_option(
        None, "N", "concurrent requests (default: 8; as many as fit for a GGUF model)", ge=1, le=1000
    )
    retries: int = define_option(2, "N", "retries after a server error or a timeout", ge=0, le=100)
    dry_run: bool = define_option(False, None, "count the billable calls, and run nothing")
    token_cap: int | None = define_option(None, "N", "stop before the run's new calls exceed this token count", gt=0)
    cost_cap: float | None = define_option(
        None, "AMOUNT", "stop before the run's new calls exceed this cost, by the `prices` setting", gt=0
    )
    gguf_per_worker: bool = define_option(False, None, "let every pytest-xdist worker load its own GGUF model")
    solver: Literal["ortools", "gurobi"] = define_option("ortools", "NAME", "ortools or gurobi")
    time_limit: float = define_option(10.0, "SECONDS", "time limit for solving and judging", gt=0)
    unsafe_code: bool = define_option(False, None, "run an answer's code without a sandbox")
    temperature: float = define_option(0.1, "T", "sampling temperature; not sent to reasoning models", ge=0)
    max_tokens: int | None = define_option(
        None, "N", "output tokens for each call (default: 8192; 25000 for reasoning models)", gt=0
    )
    seed: int = define_option(0, "N", "sampling seed of GGUF models", ge=0, lt=2**31)
    request_timeout: float = define_option(600.0, "SECONDS", "timeout of an API request", gt=0)


OPTIONS = {option.name: option for option in fields(Options)}


def format_option_name(setting: str) -> str:
    return "--fidelity-" + setting.replace("_", "-")


def read_project_table(root: Path) -> dict[str, object]:
    """Return [tool.optfidelity] of the pyproject.toml in `root`. Raise `SetupError` for an unknown key.

    Keys are checked even when no LLM is selected, because the misspelled key may be `llm`.
    """
    path = root / "pyproject.toml"
    if not path.is_file() or b"optfidelity" not in (content := path.read_bytes()):
        return {}

    import tomllib

    try:
        table = tomllib.loads(content.decode("utf-8-sig")).get("tool", {}).get("optfidelity", {})
    except ValueError as error:
        raise SetupError(f"{path}: cannot load the settings: {error}") from None
    if not isinstance(table, dict):
        raise SetupError(f"{path}: tool.optfidelity must be a table")
    valid_keys = sorted([*OPTIONS, *TABLE_ONLY_SETTINGS])
    if unknown_keys := [key for key in table if key not in valid_keys]:
        cause = f"unknown setting `{unknown_keys[0]}` in [tool.optfidelity]"
        raise SetupError(f"{path}: {cause}; expected one of {', '.join(valid_keys)}")
    return table
