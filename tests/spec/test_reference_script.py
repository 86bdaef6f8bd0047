"""Tests Python scripts as the reference model, and the data files available to scripts."""

import pandas
import pytest

from pytest_optfidelity import SpecError, score
from pytest_optfidelity.authoring.spec_checker import check_spec
from pytest_optfidelity.llm.prompt_templates import PromptTemplates
from pytest_optfidelity.solvers.solver import Solver

SPEC = """\
description: Pack the most valuable items that fit.
sets: {I: items}
parameters: {"value[I]": value of the item, "weight[I]": weight of the item, capacity: most weight}
reference: model.py
instances:
  - data: {I: items.csv, value: items.csv, weight: items.csv, capacity: 50}
"""
HIDDEN = """\
  - data: {I: 2, value: hidden.csv, weight: [4, 3], capacity: 5}
random: {count: 1, data: {capacity: {between: [10, 29]}}}
"""
TABLES = {"items": "item,value,weight\nA,60,10\nB,100,20\nC,120,30\n", "hidden": "item,value\n1,7\n2,5\n"}
FUNCTION = """\
import gurobipy as gp

def build_model(data):
    m = gp.Model()
    take = m.addVars(len(data["I"]), vtype="B", name="take")
    m.setObjective(sum(value * take[i] for i, value in enumerate(data["value"])), gp.GRB.MAXIMIZE)
    m.addConstr(sum(weight * take[i] for i, weight in enumerate(data["weight"])) <= data["capacity"], name="fits")
    return m
"""
READ_TABLE = """
import csv
rows = list(csv.DictReader(open("%s")))
table = {"I": rows, "capacity": 50} | {key: [int(row[key]) for row in rows] for key in ("value", "weight")}
"""
PROGRAM = FUNCTION.replace("build_model", "create") + READ_TABLE % "items.csv" + "create(table).optimize()\n"
MATH = "max sum_{i in I} value_i x_i\ns.t.\nsum_{i in I} weight_i x_i <= %s\nx_i in {0, 1} for all i in I"


@pytest.fixture
def load_with_script(load_text, tmp_path):
    def load_spec_text(script, spec_text=SPEC):
        (tmp_path / "model.py").write_text(script)
        return load_text(spec_text, **TABLES)

    return load_spec_text


def test_build_function_provides_reference_for_every_instance(load_with_script):
    spec = load_with_script(FUNCTION, SPEC + HIDDEN)
    correct, faulty = (score(spec, MATH % limit) for limit in ("capacity", "2 capacity"))
    assert (correct.verdict, correct.instances_judged, correct.findings) == ("equivalent", 3, ())
    assert [(finding.component, finding.reference_line) for finding in faulty.findings] == [("fits", 7)]
    assert check_spec(spec.path, Solver()).faults == []


def test_plain_script_reads_visible_table(load_with_script):
    assert load_with_script(PROGRAM).references[0].optimum == 220


@pytest.mark.parametrize(
    ("script", "spec_text", "message"),
    [
        (PROGRAM, SPEC + HIDDEN, r"model\.py: the spec has hidden instances.*`build_model\(data\)`"),
        (FUNCTION.replace('"capacity"', '"limit"'), SPEC, r"model\.py:7: the script raised KeyError"),
        (f"open({__file__!r})\n{FUNCTION}", SPEC, r"model\.py:1: the script raised PermissionError"),
        (FUNCTION, SPEC + "auxiliary: tak\n", "`tak` is not a variable of `model.py`; did you mean `take`"),
        (FUNCTION, SPEC + "files: absent.csv\n", "cannot read `absent.csv`"),
    ],
)
def test_invalid_reference_script_raises_spec_error(load_with_script, script, spec_text, message):
    with pytest.raises(SpecError, match=message):
        load_with_script(script, spec_text)


def test_answer_may_omit_auxiliary_variable(load_with_script):
    script = FUNCTION.replace("    return", "    m.addConstr(m.addVar(name='count') >= take.sum())\n    return")
    assert score(load_with_script(script, SPEC + "auxiliary: count\n"), MATH % "capacity").verdict == "equivalent"


@pytest.mark.parametrize(
    ("file_name", "verdict"),
    [
        ("items.csv", "equivalent"),
        ("copy/items.csv", "equivalent"),
        *((name, "unreadable") for name in ("hidden.csv", "secret.csv", "model.py", "spec.yaml")),
    ],
)
def test_answer_reads_only_visible_files(load_with_script, file_name, verdict):
    files = (
        "files: [{path: items.csv, name: copy/items.csv}, {path: items.csv, name: secret.csv, reference_only: true}]\n"
    )
    spec = load_with_script(f"open('secret.csv')\n{FUNCTION}", SPEC + HIDDEN + files)
    result = score(spec, PROGRAM.replace("items.csv", file_name))
    assert result.verdict == verdict
    assert ("FileNotFoundError" in result.reason) == (verdict == "unreadable")


def test_build_function_that_reads_files_is_judged_on_visible_instance(load_with_script):
    answer = READ_TABLE % "items.csv" + FUNCTION.replace("    m = ", "    data = table\n    m = ")
    result = score(load_with_script(FUNCTION, SPEC + HIDDEN), answer)
    assert (result.verdict, result.instances_judged) == ("equivalent", 1)


def test_script_cannot_modify_data_file(load_with_script, tmp_path):
    score(load_with_script(FUNCTION), f"{PROGRAM}open('items.csv', 'w').close()\n")
    assert (tmp_path / "items.csv").read_text() == TABLES["items"]


def test_prompt_references_table_without_inlining_it(load_with_script, tmp_path):
    context = {"name": "", "title": "", "description": "Pack.", "problem": load_with_script(FUNCTION).problem}
    inline, by_file = (
        PromptTemplates(tmp_path).render_question(name, **context).stages[0] for name in ("code", "code-files")
    )
    assert ("- value = [60, 100, 120]" in inline, "items.csv" in inline) == (True, False)
    assert "- capacity = 50\n\nData files, in the working directory:\n- items.csv: I, value, weight\n" in by_file
    assert ("    item,value,weight\n" in by_file, "- value =" in by_file) == (True, False)


def test_script_reads_workbook_with_pandas(load_with_script, tmp_path):
    pandas.DataFrame({"boards": [20]}).to_excel(tmp_path / "stock.xlsx")
    script = "import pandas\nfrom scipy.optimize import linprog\n"
    script += "linprog([1], bounds=(pandas.read_excel('stock.xlsx').boards[0], 99))"
    spec = load_with_script(script, "description: Use the boards.\nreference: model.py\nfiles: stock.xlsx\n")
    assert spec.references[0].optimum == 20
