"""Tests the import of each benchmark's file layout, using synthetic problems, and the import of scripts."""

import json
import shlex
from pathlib import Path

import pytest

from pytest_optfidelity import load_spec, score
from pytest_optfidelity.cli import main
from tests.support.project import extract_doc_examples

QUESTION = "Chairs earn 10 each and take 3 of the 20 boards. Maximize the profit."
ANSWER = "max 10 chairs\ns.t.\n3 chairs <= %d\nchairs >= 0, integer"
SCRIPT = """\
import json
import gurobipy as gp
m = gp.Model()
chairs = m.addVar(vtype="I", name="chairs")
m.setObjective(10 * chairs, gp.GRB.MAXIMIZE)
m.addConstr(3 * chairs <= %s, name="boards")
m.optimize()
"""
PYOMO_SCRIPT = """\
import pyomo.environ as pyo
m = pyo.ConcreteModel()
m.chairs = pyo.Var(within=pyo.NonNegativeIntegers)
m.profit = pyo.Objective(expr=10 * m.chairs, sense=pyo.maximize)
m.boards = pyo.Constraint(expr=3 * m.chairs <= 20)
pyo.SolverFactory("glpk").solve(m)
"""
LP = "Maximize\n 10 chairs\nSubject To\n boards: 3 chairs <= %d\nGenerals\n chairs\nEnd\n"
MIPLIB_INSTANCE = {
    "abstract_problem": "Chairs earn {price} each, and take 3 boards.",
    "parameters": {"price": 10},
    "files": {"stock": {"path": "./data/stock.csv", "description": "the boards in stock"}},
    "optimal_value": 60,
}
MIPLIB_FILES = {"set/chairs/instance.json": json.dumps(MIPLIB_INSTANCE), "set/chairs/data/stock.csv": "20"}


def make_logior_files(script, label=60.0):
    return {
        "set/prob_1/question.txt": QUESTION,
        "set/prob_1/code.py": script,
        "set/prob_1/answer.json": json.dumps({"obj": label}),
    }


@pytest.mark.parametrize(
    ("file_name", "text", "name", "source"),
    [
        ("c.json", json.dumps({"p1": {"description": QUESTION, "ground_truth": 60}}, indent=2), "c_p1", "LogiOR"),
        (
            "easy.jsonl",
            json.dumps({"id": 7, "Question": QUESTION, "Answer": "60.0", "Type": "easy_lp"}),
            "easy_7",
            "MAMO",
        ),
        (
            "a.json",
            json.dumps({"en_question": QUESTION, "en_answer": "60", "difficulty": "Easy", "id": 2}),
            "a_2",
            "IndustryOR",
        ),
        (
            "OptMATH.json",
            json.dumps([{"en_question": QUESTION, "en_answer": 60.0, "id": 0}], indent=2),
            "OptMATH_0",
            "OptMATH",
        ),
        (
            "b.json",
            json.dumps([{"question": QUESTION, "index": 4, "results": {"Chairs": "6", "Profit": "60"}}]),
            "b_4",
            "OptiBench",
        ),
    ],
)
def test_record_file_imports_as_optimum_only_spec(run_import, file_name, text, name, source):
    status, (result,) = run_import({file_name: text})
    spec = load_spec(result["spec"])
    assert (status, spec.name, spec.tags[0]) == (0, name, source.lower())
    assert f"source: {source} (" in spec.path.read_text()
    assert [score(spec, ANSWER % boards).optimum_correct for boards in (20, 21)] == [True, False]


@pytest.mark.parametrize(
    ("label", "suffix", "expected"),
    [("60", "", "60.0"), ("1,200.50", "", "1200.50"), (0, "", "0.0"), ("67.0", " Round to the nearest dollar.", "67")],
)
def test_label_precision_is_preserved(run_import, label, suffix, expected):
    _, (result,) = run_import({"a.jsonl": json.dumps({"Question": QUESTION + suffix, "Answer": label})})
    assert str(load_spec(result["spec"]).expected_optima[0]) == expected


@pytest.mark.parametrize(
    ("results", "expected"),
    [
        ({"The minimum number of depots": "2", "Depot in town 1": "1", "Depot in town 2": "0"}, "2.0"),
        ({"The amount of wood": "18", "The amount of profit": "60"}, "60.0"),
        ({"The amount of oak": "4", "The amount of pine": "2"}, None),
    ],
)
def test_optibench_objective_is_distinguished_from_variables(run_import, results, expected):
    _, (result,) = run_import({"a.json": json.dumps([{"question": QUESTION, "results": results}])})
    assert (result["spec"] and str(load_spec(result["spec"]).expected_optima[0])) == expected


@pytest.mark.parametrize("is_array", [False, True])
def test_malformed_record_is_skipped_with_line_number(run_import, is_array):
    labels = "60", "BROKEN", "No Best Solution", "60"
    records = [json.dumps({"id": 1, "en_question": QUESTION, "en_answer": label}) for label in labels]
    text = "[\n" + ",\n".join(records) + "\n]" if is_array else "\n" + "\n".join(records)
    status, results = run_import({"a.json": text.replace('"BROKEN"', "{")})
    assert [result["source"] for result in results] == ["a.json:2 (1)", "a.json:3", "a.json:4 (1)", "a.json:5 (1)"]
    assert [result["spec"] and Path(result["spec"]).stem for result in results] == ["a_1", None, None, "a_1_2"]
    assert (status, "not valid JSON" in results[1]["reason"], results[2]["skipped"]) == (1, True, True)


@pytest.mark.parametrize(
    ("files", "name"),
    [
        (make_logior_files(SCRIPT % 20), "logior_prob_1"),
        (
            {
                "set/3/description.txt": QUESTION,
                "set/3/parameters.json": '{"Boards": 20}',
                "set/3/optimus_code.py": SCRIPT % 'json.load(open("/Users/a/data/4/parameters.json"))["Boards"]',
                "set/3/solution.json": '{"objective": 60.0}',
            },
            "nlp4lp_3",
        ),
        (
            {
                "set/Plan/Plan_[a]/wp.txt": QUESTION,
                "set/Plan/Plan_[a]/model.lp": LP % 20,
                "set/Plan/Plan_[a]/data.json": '{"boards": 20}',
            },
            "bench4opt_Plan_a",
        ),
        (
            MIPLIB_FILES
            | {
                "set/chairs/solve.py": SCRIPT
                % 'int(open(json.load(open("./problem.json"))["files"]["stock"]["path"]).read())'
            },
            "miplib_nl_chairs",
        ),
    ],
)
def test_problem_directory_imports_with_its_reference(run_import, files, name):
    status, (result,) = run_import(files, "set", "--out", "specs")
    spec = load_spec(result["spec"])
    assert (status, spec.name, result["notes"], "{price}" in spec.description) == (0, name, [], False)
    assert score(spec, ANSWER % 20).verdict == "equivalent"
    assert [finding.component for finding in score(spec, ANSWER % 23).findings] == ["boards"]
    assert not {file.name for file in spec.problem.files} & {"parameters.json", "problem.json", "instance.json"}
    assert not list(Path("specs").rglob("*.py"))


def test_label_mismatch_with_reference_is_reported(run_import):
    _, (result,) = run_import(make_logior_files(SCRIPT % 20, 70), "set")
    assert result["notes"] == ["the label 70.0 disagrees with the reference, whose optimum is 60"]
    assert "label_mismatch" in load_spec(result["spec"]).tags


def test_reference_runs_in_sandbox_and_falls_back_to_label(run_import, tmp_path):
    _, (result,) = run_import(make_logior_files(f"open({str(tmp_path / 'marker')!r}, 'w')\n" + SCRIPT % 20), "set")
    assert "line 1 of the reference: the script raised PermissionError" in result["notes"][0]
    assert (load_spec(result["spec"]).is_optimum_only, (tmp_path / "marker").exists()) == (True, False)


def test_infeasible_reference_without_label_is_imported_as_infeasible(run_import):
    _, (result,) = run_import({"set/a/wp.txt": QUESTION, "set/a/model.lp": LP % -1}, "set")
    assert load_spec(result["spec"]).references[0].solution.status == "infeasible"


def test_data_path_outside_problem_directory_is_rejected(run_import):
    instance = json.dumps(MIPLIB_INSTANCE).replace("./data/stock.csv", "../../private.csv")
    status, (result,) = run_import({"set/chairs/instance.json": instance, "private.csv": "1"}, "set")
    assert (status, result["reason"]) == (1, "the path `../../private.csv` is outside the problem directory")


@pytest.mark.parametrize(
    "script", [SCRIPT % 'int(open("data/stock.csv").read())', PYOMO_SCRIPT], ids=["gurobipy", "pyomo"]
)
def test_documented_commands_import_script_and_score_answer(tmp_path, monkeypatch, capsys, script):
    monkeypatch.chdir(tmp_path)
    Path("data").mkdir()
    for name, text in {
        "plan.py": script,
        "plan.md": QUESTION,
        "answer.md": ANSWER % 23,
        "data/stock.csv": "20",
    }.items():
        Path(name).write_text(text)
    (example,) = (text for text in extract_doc_examples("checking-and-importing.md", "sh") if "plan.py" in text)
    assert main(shlex.split(example, comments=True)[1:]) == 0
    assert main(["score", "problem_specs/plan.yaml", "answer.md"]) == 1
    assert "altered [boards]" in capsys.readouterr().out


def test_order_variables_of_script_are_marked_auxiliary(run_import):
    script = SCRIPT.replace('vtype="I"', 'vtype="B"') % "m.addVar(ub=20, name='order')"
    _, (result,) = run_import({"plan.py": script, "plan.md": QUESTION}, "plan.py")
    assert "auxiliary: [order]" in Path(result["spec"]).read_text()
