import json
from pathlib import Path

import pytest

from pytest_optfidelity.frontends.dispatch import parse_answer
from pytest_optfidelity.frontends.python.extraction import find_script
from pytest_optfidelity.ir.bound_propagation import compute_explicit_bounds
from pytest_optfidelity.ir.problem import Problem

CASES = Path(__file__).parents[2] / "cases"
SCRIPT = "import gurobipy as gp\nm = gp.Model()\nx = m.addVar(ub=1)\nm.optimize()"
OTHER = SCRIPT.replace("ub=1", "ub=2")


def extract_code(text):
    return "\n".join(line for line in find_script(text).source.split("\n") if line)


@pytest.mark.parametrize(
    "text",
    [
        SCRIPT,
        f"Here:\n```python\n{SCRIPT}\n```\nDone.",
        f"```\n{SCRIPT}\n```",
        f"~~~py\n{SCRIPT}\n~~~",
        f"```python\n{SCRIPT}```\nDone.",
        f"Here it is: ```python\n{SCRIPT}\n```",
        f"```python\n{SCRIPT}",
        f"The code:\n{SCRIPT}\n```\nIt prints:\n```\nx = 1\n```",
        f"Let x be it's amount.\n\n{SCRIPT}\n\nThis code solves the model.\nx = 1 is best.",
        f"<code>\n{SCRIPT}\n</code>",
        f"<model>max x</model>\n<python>{SCRIPT}</python>",
        f"<model>max x</model> <python> {SCRIPT}\n</python> Done.",
        f"<python>\n```python\n{SCRIPT}\n```\n</python>",
        f"<python>```python\n{SCRIPT}\n```</python>",
        f"The code is in <python> tags, and <code>x</code> is its variable.\n<python>{SCRIPT}</python>",
        f"Text.\n<python>{SCRIPT}",
        "1. Run:\n   ```python\n   " + SCRIPT.replace("\n", "\n   ") + "\n   ```",
        f"```bash\npip install gurobipy\n```\n```python\n{SCRIPT}\n```\n```\nStatus: Optimal\nx = 1\n```",
        f"```python\nmaximize 3x + 2y\n```\n```python\nx + y <= 4\n```\n```python\n{SCRIPT}\n```",
        f"```python\n{OTHER}\n```\nNo, rather:\n```python\n{SCRIPT}\n```",
        f"The final model:\n```python\n{SCRIPT}\n```\n\n\nA variant:\n```python\n{OTHER}\n```",
        f"```python\n{SCRIPT}\n```\nAgain:\n```python\n{SCRIPT[:40]}",
        f"```python\n{SCRIPT}\n```\nOutput:\n```python\nTotal cost is 4\n```",
        f"Final:\n```python\n{OTHER}\n```\n\n\nNo. Corrected:\n```python\n{SCRIPT}\n```",
    ],
)
def test_find_script_extracts_code(text):
    assert extract_code(text) == SCRIPT


@pytest.mark.parametrize(
    "text",
    [
        f"Here:\r\n```Python\r\n{SCRIPT}\r\n```".replace("\nm", "\r\nm"),
        f"<think>\n```python\n{OTHER}\n</think>\n```python\n{SCRIPT}\n```",
    ],
)
def test_parse_answer_extracts_script_despite_crlf_and_reasoning(text):
    (model,) = parse_answer(text, Problem()).models
    assert compute_explicit_bounds(model).upper.tolist() == [1]


def test_find_script_preserves_line_numbers():
    script = find_script(f"Intro\n\n```python\n{SCRIPT}\n```\nOutro")
    assert script.lines == {4, 5, 6, 7}
    assert script.get_line_text(6) == "x = m.addVar(ub=1)"


def test_find_script_joins_blocks_of_one_program():
    steps = ["cap = 4", "import pulp", "p = pulp.LpProblem()", "import pulp\np += x <= cap", "p.solve()"]
    assert extract_code("\nThen:\n".join(f"```python\n{step}\n```" for step in steps)) == "\n".join(steps)


def test_find_script_keeps_untagged_block():
    assert "p += x <= 4" in extract_code("```python\nimport pulp\np = pulp.LpProblem()\n```\n```\np += x <= 4\n```")


def test_unfenced_script_extends_past_syntax_error():
    assert extract_code("import pulp\np = pulp.LpProblem()\nnot python at all\np += x <= 4").endswith("p += x <= 4")


@pytest.mark.parametrize(
    "text",
    [
        "",
        "Maximize 3x subject to x <= 4. The import quota is 4.",
        "import limits apply to x",
        "```\nmaximize 3x + 2y\nx + y <= 4\n```",
        "```lp\nMaximize\n obj: 3 import\nSubject To\n c: import <= 4\nEnd\n```",
        "```python\nimport numpy as np\ncost = np.array([1, 2])\n```",
        "```bash\npython -c 'import pulp'\n```",
    ],
)
def test_find_script_returns_none_for_non_code(text):
    assert find_script(text) is None


def test_find_script_classifies_cases_and_handles_truncation():
    for case in map(json.loads, (CASES / "expected.jsonl").read_text().splitlines()):
        text = (CASES / case["answer"]).read_text()
        assert (find_script(text) is not None) == (case["kind"] == "code"), case["answer"]
        for end in range(0, len(text), 23):
            find_script(text[:end])
