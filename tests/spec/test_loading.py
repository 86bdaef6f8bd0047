import pytest

from pytest_optfidelity import SpecError, load_spec, score
from tests.support.cases import TESTS

SPEC = """\
title: Lots
description: Make what is needed.
sets:
  T: periods
parameters:
  demand[T]: units needed in the period
  max_load: most units that can be made in a period
variables:
  make[T]: {domain: continuous, about: units made}
  in_stock[T]: {domain: continuous, about: units left}
minimize: sum(make[t] + 2 * in_stock[t] for t in T)
constraints:
  balance:
    - in_stock[1] == make[1] - demand[1]
    - in_stock[t] == in_stock[t-1] + make[t] - demand[t] for t in T if t > 1
  capacity: make[t] <= max_load for t in T
  nonnegative: ["make[t] >= 0 for t in T", "in_stock[t] >= 0 for t in T"]
instances:
  - optimum: 70
    data:
      T: 3
      demand: [10, 20, 30]
      max_load: 25
"""


@pytest.fixture
def load_text(tmp_path):
    def load_spec_text(text, **write_options):
        (tmp_path / "lots.yaml").write_text(text, "utf-8", **write_options)
        return load_spec(tmp_path / "lots.yaml")

    return load_spec_text


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("title", "\ufefftitle"),
        ("max_load: 25", "max_load: 2.5e1"),
        ("T: 3", "T: [NO, yes, Mär]"),
        ("continuous", "Continuous"),
        ("2 * in_stock[t]", "2*in_stock[t]*max_load/25"),
        ("title: Lots", "title:"),
        ("make[t] <= max_load", "sum(make[s] for s in T) - sum(make[s] for s in T if s != t) <= max_load"),
        ("optimum: 70", "optimum: 70.000"),
        ("make[t] <= max_load for t in T", r"\text{make}_t \le \text{max\_load} \quad \forall t \in T"),
        ("sum(make[t] + 2 * in_stock[t] for t in T)", r"\sum_{t=1}^{|T|} (make_t + 2\, in\_stock_t)"),
    ],
)
def test_syntax_variants_load_same_reference(load_text, old, new):
    assert load_text(SPEC.replace(old, new), newline="\r\n").references[0].optimum == pytest.approx(70)


@pytest.mark.parametrize(
    ("old", "new", "line", "cause"),
    [
        ("constraints:", "constriants:", 12, "unknown key `constriants`; did you mean `constraints`"),
        ("about: units left", "abuot: units left", 10, "unknown key `abuot`"),
        ("  capacity:", "  balance:", 16, "duplicate key `balance`"),
        ("<= max_load", "<= limit", 16, "`limit` is not defined"),
        ("<= max_load", "<= demand", 16, "`demand` has an index count of 0 on this line, and of 1 on another line"),
        ("<= max_load", "<= __import__('os').getpid()", 16, "in `capacity`"),
        (" <= max_load", "", 16, "expected a comparison"),
        ("<= max_load for t in T", "<= max_load", 16, "expected `for t in ...`"),
        ("  T: periods", "\tT: periods", 4, "the line contains a tab"),
        ("description: ", "description:\xa0", 2, "non-breaking space"),
        (" if t > 1", "", 15, r"an index of `in_stock\[0\]` is out of range"),
        ("demand[T]:", "demand[S]:", 6, "`S` is not declared in `sets`"),
        ("[10, 20, 30]", "[10, 20]", 22, "must be a list of 3 values"),
        ("[10, 20, 30]", "[10, 20, many]", 22, "expected a number in `demand`, got `many`"),
        ("      max_load: 25\n", "", 20, "missing key `max_load`"),
        ("max_load: 25", "max_load: 5", 19, "the reference is infeasible on instance 1"),
        ("optimum: 70", "optimum: 70.1", 19, "`optimum` is 70.1, but the reference's optimum is 70"),
        ("title: Lots", "title: [Lots", 2, "invalid YAML"),
        ("title: Lots", "version: 2", 1, "in `version`"),
        ("title: Lots", "thresholds: {recall: {min: 1}}", 1, "unknown metric `recall`"),
        ("title: Lots", "title: " + "[" * 50 + "]" * 50, 1, "exceeds the limit"),
    ],
)
def test_invalid_spec_reports_file_line_and_cause(load_text, old, new, line, cause):
    with pytest.raises(SpecError, match=rf"lots\.yaml:{line}: .*{cause}"):
        load_text(SPEC.replace(old, new))


def test_model_file_loads_as_reference(load_text, tmp_path):
    (tmp_path / "model.lp").write_text("Max\n 3 x + 2 y\nSubject To\n cap_1: x + y <= 4\n cap_2: x <= 3\nEnd\n")
    spec = load_text("description: Mix.\nreference: model.lp\noptimum: 11\n")
    result = score(spec, "max 2a + 3b s.t. a + b <= 4, a, b >= 0")
    assert [(finding.kind, finding.component) for finding in result.findings] == [("missing", "cap")]


def test_missing_file_raises_spec_error(tmp_path):
    with pytest.raises(SpecError, match="cannot read"):
        load_spec(tmp_path / "absent.yaml")


def test_study_specs_have_expected_optima():
    specs = [load_spec(path) for path in sorted((TESTS.parent / "problem_specs").glob("*.yaml"))]
    optima = {spec.name: round(spec.references[0].optimum, 2) for spec in specs if "study" in spec.tags}
    assert optima == {"aircraft_assignment": 700, "aircraft_landing": 0, "diet": 10.33, "knapsack": 220}


def test_optimum_key_accepts_infeasible_status(load_text):
    spec = SPEC.replace("optimum: 70", "optimum: Infeasible")
    assert load_text(spec.replace("max_load: 25", "max_load: 5")).references[0].optimum is None
    with pytest.raises(SpecError, match="`optimum` is infeasible, but the reference has an optimum on instance 1"):
        load_text(spec)
