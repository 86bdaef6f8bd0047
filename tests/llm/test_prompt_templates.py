import numpy as np
import pytest

from pytest_optfidelity.errors import SetupError
from pytest_optfidelity.ir.problem import Declaration, InstanceData, Problem
from pytest_optfidelity.llm.prompt_templates import STUDY_PROMPTS, PromptTemplates

HIDDEN_CAPACITY = 987654


def build_instance(capacity):
    members = {"F": ("Apple", "Banana"), "N": (1, 2, 3)}
    return InstanceData(members, {"amount": np.array([[1, 2.5, 3], [4, 5, 6]]), "capacity": np.array(float(capacity))})


PROBLEM = Problem(
    sets={"F": "foods", "N": "nutrients"},
    parameters={
        "amount": Declaration("amount", ("F", "N"), "nutrient in a food"),
        "capacity": Declaration("capacity", (), "room in the bag"),
    },
    instances=(build_instance(50), build_instance(HIDDEN_CAPACITY)),
)


def render_prompt(directory, prompt, problem=PROBLEM):
    return PromptTemplates(directory).render_question(
        prompt, name="diet", title="Diet", description="Eat {{ well }}.\n", problem=problem
    )


def render_custom_template(directory, template):
    (directory / "custom.j2").write_text(template, encoding="utf-8-sig")
    return render_prompt(directory, "custom")


@pytest.mark.parametrize("prompt", [*STUDY_PROMPTS, "code"])
def test_shipped_prompt_contains_only_visible_instance(tmp_path, prompt):
    question = render_prompt(tmp_path, prompt)
    assert len(question.stages) == (4 if prompt == "modular" else 1)
    assert question.part == ("code" if prompt == "code" else "math")
    assert {
        "Eat {{ well }}.",
        "- F: foods",
        "- amount[F,N]: nutrient in a food",
        "- F = {Apple, Banana}",
        "- amount = [[1, 2.5, 3], [4, 5, 6]] (a row for each member of F, a column for each member of N)",
        "- capacity = 50",
    } <= set(question.stages[0].splitlines())
    assert str(HIDDEN_CAPACITY) not in "".join(question.stages)


@pytest.mark.parametrize("prompt", STUDY_PROMPTS)
def test_prompt_requests_symbols_only_for_parameterized_problem(tmp_path, prompt):
    assert "general form" in render_prompt(tmp_path, prompt).stages[-1]
    prompt_text = "".join(render_prompt(tmp_path, prompt, Problem()).stages)
    assert "parameters" not in prompt_text.lower()
    assert "Data" not in prompt_text


def test_code_prompt_formats_data_as_python_literal(tmp_path):
    data = "{'F': ['Apple', 'Banana'], 'N': [1, 2, 3], 'amount': [[1, 2.5, 3], [4, 5, 6]], 'capacity': 50}"
    assert f"data = {data}" in render_prompt(tmp_path, "code").stages[0]
    assert "empty dict" in render_prompt(tmp_path, "code", Problem()).stages[0]


def test_project_template_overrides_shipped_template(tmp_path):
    (tmp_path / "basic.txt").write_text("{{ title }} for {{ data.capacity }}")
    question = render_prompt(tmp_path, "basic")
    assert (question.system, question.stages, question.part) == (None, ("Diet for 50",), None)
    assert PromptTemplates(tmp_path).expand_names(["cot", "all", "basic.txt"]) == (
        "cot",
        *(p for p in STUDY_PROMPTS if p != "cot"),
    )


def test_template_defines_system_message_and_stages(tmp_path):
    question = render_custom_template(
        tmp_path,
        """{% set part = "code" %}
        {% call system() %}Be exact.{% endcall %}
        {% for entry in sets %}{% call stage() %}{{ entry.about }}?{% endcall %}{% endfor %}""",
    )
    assert (question.system, question.stages, question.part) == ("Be exact.", ("foods?", "nutrients?"), "code")


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ("Hello\n{{ optimum }}", r"custom.j2:2: 'optimum' is undefined"),
        ("Hello\n\n{% if %}", r"custom.j2:3: Expected an expression"),
        ("{{ 1 / 0 }}", r"custom.j2:1: division by zero"),
        ("{{ stage.__globals__ }}", r"custom.j2:1: .* unsafe"),
        ('{% include "gone.j2" %}', r"custom.j2:1: template gone.j2 does not exist"),
        ("stray {% call stage() %}one{% endcall %}", "outside its `stage` blocks"),
        ("{# nothing #}", "is empty"),
        ('{% set part = "maths" %}Hello', "got 'maths'"),
    ],
)
def test_template_error_reports_file_line_and_cause(tmp_path, template, message):
    with pytest.raises(SetupError, match=message):
        render_custom_template(tmp_path, template)


def test_unknown_prompt_error_lists_available_prompts(tmp_path):
    with pytest.raises(SetupError, match=r"prompt `cto` not found.*: basic, code, code-files, cot, expert"):
        PromptTemplates(tmp_path).require_template("cto")


def test_single_brace_placeholder_is_rejected(tmp_path):
    (tmp_path / "custom.j2").write_text("Formulate {problem}")
    with pytest.raises(SetupError, match="double braces"):
        PromptTemplates(tmp_path).render_question("custom", name="p", title="", description="Pack.", problem=Problem())
