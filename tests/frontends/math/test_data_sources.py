"""Tests symbolic models whose data is in the answer's code or in the spec's description."""

import json

import pytest

from pytest_optfidelity import UnreadableAnswer, load_spec, read_answer, score
from tests.support.cases import describe_parsed_model

FOOD_TABLE = """| Food | Cost | Protein |
|---|---|---|
| Beans | 2 | 7 |
| Rice | 3 | 4 |
"""
SYMBOLIC_MODEL = r"""### Parameters
- $F$: set of foods
- $c_f$: cost of food $f$
- $p_f$: protein of food $f$

### Variables
- $x_f \ge 0$: amount of food $f$

$$\min \sum_{f \in F} c_f x_f$$
Subject to
$$\sum_{f \in F} p_f x_f \ge 20$$
"""
EXPECTED_MODEL = ("min +2x[Beans] +3x[Rice]", ["+7x[Beans] +4x[Rice] >= 20"])


def append_code(code):
    return f"{SYMBOLIC_MODEL}\n```python\nimport gurobipy as gp\n{code}\nmodel = gp.Model()\n```"


@pytest.mark.parametrize(
    "code",
    [
        "foods = ['Beans', 'Rice']\ncost = {'Beans': 2, 'Rice': 3}\nprotein = {'Beans': 7, 'Rice': 4}",
        "foods = ['Beans', 'Rice']\ncost = dict(zip(foods, [2, 3]))\nprotein = dict(zip(foods, [7, 2 * 2]))",
        "foods = {'Beans': {'cost': 2, 'protein': 7}, 'Rice': {'cost': 3, 'protein': 4}}",
        "foods, cost, protein = gp.multidict({'Beans': [2, 7], 'Rice': [3, 4]})",
    ],
    ids=["dictionaries", "expressions", "records", "multidict"],
)
def test_parameters_bind_to_code_constants(code):
    assert describe_parsed_model(append_code(code), part="math")[:2] == EXPECTED_MODEL


def test_value_computed_at_run_time_is_not_data():
    code = "foods = ['Beans', 'Rice']\ncost = load_costs()\nprotein = {'Beans': 7, 'Rice': 4}"
    with pytest.raises(UnreadableAnswer, match="`c`"):
        read_answer(append_code(code), part="math")


def test_parameters_bind_to_description_table(tmp_path):
    path = tmp_path / "diet.yaml"
    path.write_text(json.dumps({"description": f"Buy 20 g of protein cheaply.\n\n{FOOD_TABLE}", "optimum": 40 / 7}))
    assert describe_parsed_model(SYMBOLIC_MODEL, spec=load_spec(path))[:2] == EXPECTED_MODEL


def test_parameters_bind_to_answer_table():
    assert describe_parsed_model(f"{FOOD_TABLE}\n{SYMBOLIC_MODEL}")[:2] == EXPECTED_MODEL


@pytest.mark.parametrize(
    ("name", "subscript"),
    [
        ("start_city", r"start\_city"),
        ("start_city", "StartCity"),
        ("first_stop", r"\text{first\_stop}"),
        ("home", r"\text{home}"),
    ],
)
def test_member_valued_parameter_is_resolved_as_subscript(tmp_path, name, subscript):
    spec_text = """
description: Choose the cheapest two cities, including the start city.
sets: {N: cities}
parameters: {"cost[N]": cost of the city, start_city: the start city}
variables:
  x[N]: {domain: binary, about: city is chosen}
minimize: sum(cost[i] * x[i] for i in N)
constraints:
  count: sum(x[i] for i in N) == 2
  start: x[start_city] == 1
instances:
  - data: {N: 4, cost: [5, 9, 3, 4], start_city: 2}
  - data: {N: 3, cost: [5, 2, 7], start_city: 3}
"""
    (tmp_path / "visits.yaml").write_text(spec_text.replace("start_city", name))
    answer = rf"""Let $x_i \in \{{0, 1\}}$ be 1 if city $i$ is chosen.
$$\min \sum_{{i \in N}} cost_i x_i$$
$$\sum_{{i \in N}} x_i = 2$$
$$x_{{{subscript}}} = 1$$
"""
    result = score(load_spec(tmp_path / "visits.yaml"), answer)
    assert (result.verdict, result.instances_judged) == ("equivalent", 2)
