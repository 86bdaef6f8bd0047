"""Loads the specs and answers under tests/, and summarizes results for assertions."""

import json
from functools import cache
from pathlib import Path

from pytest_optfidelity import load_spec, read_answer
from pytest_optfidelity.ir.bound_propagation import compute_explicit_bounds

TESTS = Path(__file__).parents[1]


@cache
def load_case_spec(name):
    return load_spec(next(TESTS.glob(f"*/specs/{name}.yaml")))


@cache
def load_shipped_spec(name):
    return load_spec(TESTS.parent / f"problem_specs/{name}.yaml")


def read_library_answer(name, style, *changes):
    """Return a correct answer to the shipped problem `name`, with each (old, new) pair of `changes` replaced."""
    text = (TESTS / f"library/answers/{name}/{style}.md").read_text("utf-8")
    for old, new in changes:
        assert old in text, old
        text = text.replace(old, new)
    return text


def read_expected_cases(directory_name):
    lines = (TESTS / directory_name / "expected.jsonl").read_text("utf-8").splitlines()
    cases = [json.loads(line) for line in lines]
    return [
        case | {"spec": Path(case["spec"]).stem, "answer": TESTS / directory_name / case["answer"]} for case in cases
    ]


def format_case_id(case):
    return f"{case['answer'].parent.name}-{case['answer'].stem}"


def get_finding_keys(result):
    return {(finding.kind, finding.component) for finding in result.findings}


def describe_parsed_model(text, **options):
    """Parse `text`, and return the objective, the sorted rows, and each variable's domain and bounds as strings."""
    model = read_answer(text, **options).model

    def format_terms(pairs):
        return " ".join(f"{value:+g}{name}" for name, value in sorted(pairs) if value)

    rows = []
    for row in range(model.row_count):
        columns, values = model.get_row(row)
        lower, upper = model.lower[row], model.upper[row]
        if len(columns) != 1:
            sense, limit = ("=", upper) if lower == upper else ("<=", upper) if upper < 1e30 else (">=", lower)
            rows.append(
                f"{format_terms(zip([model.names[c] for c in columns], values, strict=True))} {sense} {limit + 0:g}"
            )
    sense = "max" if model.maximize else "min"
    objective = f"{sense} {format_terms(zip(model.names, model.cost, strict=True))}" + f" {model.offset:+g}" * bool(
        model.offset
    )
    ranges = zip(model.names, model.domains, *compute_explicit_bounds(model), strict=True)
    variables = {name: f"{'RZB'[domain]}[{lower + 0:g},{upper + 0:g}]" for name, domain, lower, upper in ranges}
    return objective, sorted(rows), variables
