import json
from fractions import Fraction

import pytest

from pytest_optfidelity import load_spec, score
from pytest_optfidelity.authoring.importers.number_words import parse_number_phrase

LP = "Max\n 3 x + 2 y\nSubject To\n cap_1: x + y <= 4\n cap_2: x <= 3\nEnd\n"
MPS = "NAME m\nROWS\n N obj\n G need\nCOLUMNS\n x obj 2 need 1\nRHS\n rhs need 3\nENDATA\n"
AT_MOST, AT_LEAST = {"operator": "LESS_OR_EQUAL"}, {"operator": "GREATER_OR_EQUAL"}
BUDGET = {"type": "linear", "limit": "1,200", "terms": {"train": "40", "tram": "25"}, **AT_MOST}


def make_record(*constraints, **changes):
    """Return a record in NL4Opt's format, including a wrong entry in its mention table."""
    return {
        "document": "A town buys trains and trams for 40 and 25, with 1,200 to spend. At most 60% may be trams.",
        "vars": ["trains", "trams"],
        "var_mention_to_first_var": {"train": "trams", "tram": "trams", "streetcar": "trams"},
        "obj_declaration": {"type": "objective", "direction": "highest", "terms": {"train": "3", "streetcar": "two"}},
        "const_declarations": [BUDGET, *constraints],
    } | changes


@pytest.fixture
def convert_record(run_import):
    return lambda record: run_import({"town.jsonl": json.dumps({"-7": record})})[1][0]


def make_answer(*rows, kind="integer"):
    return "\n".join(["max 3 trains + 2 trams", "40 trains + 25 trams <= 1200", *rows, f"trains, trams >= 0, {kind}"])


@pytest.mark.parametrize(
    ("text", "value"),
    [
        *[("5,000", 5000), ("$1.50", "3/2"), ("7.5%", "3/40"), ("35 percent", "7/20"), ("fifteen per cent", "3/20")],
        *[("twice", 2), ("Three times", 3), ("1.5 times", "3/2"), ("a third", "1/3"), ("two-thirds", "2/3")],
        *[("half", "1/2"), ("one hundred thousand", 100_000), ("2 million", 2_000_000), ("8000 minutes", 8000)],
        *[("twenty-five", 25), ("a hundred", 100), ("1/4", "1/4"), (".5", "1/2"), ("-3", -3)],
    ],
)
def test_parse_number_phrase_returns_exact_value(text, value):
    assert parse_number_phrase(text) == Fraction(value)


@pytest.mark.parametrize("text", ["", "several", "1,5", "2 to 3", "2 and a half", "1/0", "3 units per thousand"])
def test_parse_number_phrase_rejects_non_number(text):
    with pytest.raises(ValueError, match="expected a number"):
        parse_number_phrase(text)


@pytest.mark.parametrize(
    ("constraint", "row"),
    [
        ({"type": "sum", "limit": "35", **AT_MOST}, "trains + trams <= 35"),
        ({"type": "lowerbound", "var": "train", "limit": "five", **AT_LEAST}, "trains >= 5"),
        ({"type": "upperbound", "var": "streetcar", "limit": "9", **AT_MOST}, "trams <= 9"),
        ({"type": "ratio", "var": "trams", "limit": "third", **AT_MOST}, "2 trams <= trains"),
        ({"type": "ratio", "var": "trams", "limit": "60", **AT_MOST}, "2 trams <= 3 trains"),
        ({"type": "xy", "x_var": "trams", "y_var": "trains", **AT_MOST}, "trams <= trains"),
        ({"type": "xby", "x_var": "trains", "y_var": "trams", "param": "twice", **AT_LEAST}, "trains >= 2 trams"),
    ],
)
def test_nl4opt_import_converts_each_declaration_type(convert_record, constraint, row):
    spec = load_spec(convert_record(make_record(constraint))["spec"])
    answers = make_answer(row), make_answer(row, kind="continuous"), make_answer()
    assert [score(spec, text).verdict for text in answers] == ["equivalent", "equivalent", "different"]


@pytest.mark.parametrize(
    ("declaration", "literal", "verdict"),
    [
        ({"type": "xy", "direction": "must exceed"}, "trains >= trams + 1", "equivalent"),
        ({"type": "xy", "direction": "less than"}, "trains >= trams + 1", "different"),
        ({"type": "xby", "direction": "must be", "param": "twice"}, "trains = 2 trams", "equivalent"),
        ({"type": "xby", "direction": "at least", "param": "twice"}, "trains = 2 trams", "different"),
    ],
)
def test_nl4opt_import_adds_alternative_for_literal_wording(convert_record, declaration, literal, verdict):
    spec = load_spec(
        convert_record(make_record({"x_var": "trains", "y_var": "trams", **AT_LEAST, **declaration}))["spec"]
    )
    assert score(spec, make_answer(literal)).verdict == verdict


def test_nl4opt_import_reports_remapped_mention_and_unused_number(convert_record):
    repair, warning = convert_record(make_record())["notes"]
    assert repair == "`train` was resolved to `trains`, although the record maps it to `trams`"
    assert "no declaration uses the description's 60" in warning


def test_infeasible_nl4opt_spec_discriminates_between_answers(convert_record):
    too_many = {"type": "sum", "limit": "60", **AT_LEAST}
    spec = load_spec(convert_record(make_record(too_many))["spec"])
    answers = [make_answer(f"trains + trams >= {least}") for least in (60, 6, 70)]
    answers.append("max 3 a + 2 b + c\n40 a + 25 b + c <= -1\n a, b, c >= 0")
    assert [score(spec, text).verdict for text in answers] == ["equivalent", "different", "undecided", "undecided"]


@pytest.mark.parametrize(
    ("record", "reason"),
    [
        (make_record(BUDGET), "is declared twice"),
        (make_record(BUDGET | {"terms": {}}), "a constraint must have at least one term"),
        (make_record(BUDGET | {"limit": "30%"}), "is a fraction"),
        (make_record({"type": "lowerbound", "var": "tram", "limit": "a third", **AT_LEAST}), "is a fraction"),
        (make_record(BUDGET | {"limit": "plenty"}), "expected a number, got `plenty`"),
        (make_record(BUDGET | {"terms": {"bus": "1"}}), "unknown variable `bus`"),
        (make_record(BUDGET | {"terms": {"tram": "1", "streetcar": "2"}}), "refer to the same variable"),
        (make_record(BUDGET | {"type": "cubic"}), "does not match NL4Opt's schema: `const_declarations.1.type`"),
        (
            make_record(const_declarations=[]),
            "unbounded, and does not use these values of the description: 40, 25, 1,200, 60",
        ),
    ],
)
def test_invalid_nl4opt_record_is_skipped_with_reason(convert_record, tmp_path, record, reason):
    assert reason in convert_record(record)["reason"]
    assert not (tmp_path / "problem_specs").exists()


def test_import_skips_malformed_lines_and_sanitizes_keys(run_import):
    lines = ["\ufeff" + json.dumps({"../a": make_record()}), "", "{oops", "[" * 5000, json.dumps(make_record())]
    status, results = run_import({"town.jsonl": "\r\n".join(lines)})
    specs = ["problem_specs/town____a.yaml", None, None, "problem_specs/town_5.yaml"]
    assert (status, [item["spec"] for item in results]) == (1, specs)


@pytest.mark.parametrize("description", ["Mix: 1e3 litres.\n\nKöln's # 1", "1e3", "prose.txt"])
def test_import_writes_model_file_with_description(run_import, description):
    status, (result,) = run_import(
        {"mix.lp": LP, "prose.txt": "\ufeffMix.\r\n"}, "mix.lp", "--description", description
    )
    spec = load_spec(result["spec"])
    assert (status, spec.description, spec.references[0].optimum) == (0, description.replace("prose.txt", "Mix."), 11)


def test_import_reads_directory_of_model_files(run_import):
    files = {"a.mps": MPS, "b.lp": LP.replace("<= 4", "<= -4"), "c.lp": LP, "d.lp": LP.replace("<= 3", "<= <=")}
    status, results = run_import(files | {"a.md": "Need.", "b.txt": "None.", "d.md": "Broken."}, ".", "--out", "specs")
    assert (status, load_spec("specs/a.yaml").references[0].optimum) == (1, 6)
    reasons = ["the reference is infeasible", "missing description", "line 5"]
    assert [item["reason"][: len(start)] for item, start in zip(results[1:], reasons, strict=True)] == reasons


def test_existing_files_are_not_overwritten(run_import, tmp_path):
    statuses = [run_import({"mix.lp": LP}, "mix.lp", "--description", text)[0] for text in ("Mix.", "Mix.", "Other.")]
    statuses.append(run_import({"mix.lp": LP.replace("4", "5")}, "mix.lp", "--description", "Mix.")[0])
    spec = load_spec(tmp_path / "problem_specs/mix.yaml")
    assert (statuses, spec.description, spec.references[0].optimum) == ([0, 0, 1, 1], "Mix.", 11)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [(["absent.lp"], "does not exist"), (["a.txt"], "expected a .lp"), (["a.lp", "--description", "b.md"], "b.md")],
)
def test_invalid_import_argument_is_usage_error(run_import, arguments, cause):
    status, message = run_import({"a.lp": LP, "a.txt": "A."}, *arguments)
    assert status == 2
    assert cause in message
