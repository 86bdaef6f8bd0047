"""Writes a sparse model as Gurobi-compatible LP text."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from textwrap import fill

import numpy as np

from pytest_optfidelity.frontends.model_files.lp_sections import KEYWORDS
from pytest_optfidelity.ir.bound_propagation import compute_explicit_bounds
from pytest_optfidelity.ir.sparse_model import Domain, Model

_RESERVED = re.compile(
    "|".join([*KEYWORDS.values(), "free", "inf(?:inity)?", "subject", "(?:obj)?constant"]), re.IGNORECASE
)


def write_lp(model: Model) -> str:
    names = list(_deduplicate_names(map(_sanitize_name, model.names)))
    rows = np.flatnonzero(np.diff(model.matrix.indptr) != 1).tolist()
    families = [_sanitize_name(model.get_row_source(row).family) for row in rows]
    counts = Counter(families)
    labels = _deduplicate_names(f"{family}[1]" if counts[family] > 1 else family for family in families)

    def format_terms(columns: Iterable[int], values: Iterable[float]) -> str:
        formatted = (_format_term(value, names[column]) for column, value in zip(columns, values, strict=True))
        return " ".join(formatted).removeprefix("+ ") or f"0 {names[0]}"

    cost_columns = np.flatnonzero(model.cost)
    constant = f" {_format_term(model.offset, 'Constant')}" if model.offset else ""
    lines = [f"\\ {' '.join(note.split())}" for note in model.notes]
    lines += [
        "Maximize" if model.maximize else "Minimize",
        f" obj: {format_terms(cost_columns, model.cost[cost_columns])}{constant}",
    ]
    lines.append("Subject To")
    for row, label in zip(rows, labels, strict=True):
        lower, upper = model.lower[row], model.upper[row]
        sense = "=" if lower == upper else "<=" if lower == -np.inf else ">="
        lines.append(
            f" {label}: {format_terms(*model.get_row(row))} {sense} {_format_number(lower if sense == '>=' else upper)}"
        )
    for column, first, second in model.products:
        lines.append(f" product{column}: - {names[column]} + [ {names[first]} * {names[second]} ] = 0")
    lines.append("Bounds")
    for name, domain, column_lower, column_upper in zip(
        names, model.domains, *compute_explicit_bounds(model), strict=True
    ):
        if (column_lower, column_upper) == (-np.inf, np.inf):
            lines.append(f" {name} free")
        elif domain != Domain.BINARY or (column_lower, column_upper) != (0, 1):
            lines.append(
                f" {name} >= {_format_number(column_lower)}"
                if column_upper == np.inf
                else f" {_format_number(column_lower)} <= {name} <= {_format_number(column_upper)}"
            )
    lines += [" Constant = 1"] * bool(model.offset)
    for heading, domain in ("Binaries", Domain.BINARY), ("Generals", Domain.INTEGER):
        if members := [name for name, item in zip(names, model.domains, strict=True) if item == domain]:
            lines += [heading, " " + " ".join(members)]
    wrapped = (
        line
        if line[0] == "\\"
        else fill(line, 200, subsequent_indent="   ", break_long_words=False, break_on_hyphens=False)
        for line in lines
    )
    return "\n".join([*wrapped, "End", ""])


def _format_number(value: float) -> str:
    return repr(float(value) + 0.0).removesuffix(".0")


def _format_term(value: float, name: str) -> str:
    coefficient_text = "" if abs(value) == 1 else f"{_format_number(abs(value))} "
    return f"{'-' if value < 0 else '+'} {coefficient_text}{name}"


def _sanitize_name(name: str) -> str:
    name = re.sub(r"[^\w\[\],.]", "_", name.replace("+", "plus").replace("^-", "_minus"), flags=re.ASCII)[:200]
    return f"_{name}" if _RESERVED.fullmatch(name) or not re.match("[A-Za-z_]", name) else name


def _deduplicate_names(names: Iterable[str]) -> Iterator[str]:
    """Append a numeric index to each duplicate in `names`, as in `cap[1]`, `cap[2]`."""
    seen: set[str] = set()
    counts: Counter[str] = Counter()
    for name in names:
        base = name.removesuffix("[1]")
        while name in seen:
            counts[base] += 1
            name = f"{base}[{counts[base] + 1}]"
        seen.add(name)
        yield name
