import pytest

from tests.support.project import read_example_answer

ORDINARY_TEST = "def test_ordinary():\n    pass\n"
CONFLICTING_OPTION = 'def pytest_addoption(parser):\n    parser.addoption("--llm")\n'


def get_node_ids(result):
    return [line for line in result.outlines if "::" in line]


def test_plugin_is_inactive_without_llm(project, server):
    project.write_file("pyproject.toml", "[tool.optfidelity]\nthresholds.cons_recall.min = 1")
    project.write_file(
        "test_light.py",
        """import sys
def test_light():
    assert not {"jinja2", "numpy", "openai", "ortools", "pydantic", "rich", "yaml"} & sys.modules.keys()
""",
    )
    project.run_pytest().assert_outcomes(passed=1)
    assert not project.report.exists()
    assert server.keys == []


def test_specs_are_collected_with_project_tests_and_grouped_by_llm(project, server):
    project.add_spec("diet")
    project.write_file("tests/test_ordinary.py", ORDINARY_TEST)
    project.write_file("tests/compose.yaml", "not: a spec")
    result = project.run_pytest("--llm=gpt-5,gpt-4o", "--llm=gpt-5", "--prompt=cot", "--collect-only", "-q")
    assert get_node_ids(result) == [
        "tests/test_ordinary.py::test_ordinary",
        *(f"problem_specs/{name}.yaml::{llm}::cot" for llm in ("gpt-5", "gpt-4o") for name in ("diet", "knapsack")),
    ]
    assert server.keys == []
    assert not project.report.exists()


@pytest.mark.parametrize(
    ("selection", "request_count"),
    [
        (["-m", "easy and study", "-k", "gpt-5 and cot", "--strict-markers"], 1),
        (["problem_specs/knapsack.yaml::gpt-5::cot"], 1),
        (["--setup-plan"], 0),
    ],
)
def test_only_selected_tests_send_requests(project, server, selection, request_count):
    project.add_spec("diet")
    server.reply = lambda request: read_example_answer("right", "knapsack")
    result = project.run_pytest("--llm=gpt-5,missing.gguf", "--prompt=basic,cot", *selection)
    assert result.ret == 0
    assert len(server.requests) == request_count


def test_settings_select_tests_without_options(project):
    project.write_settings(
        'llm = "made"\nprompt = "theirs"\nspecs_only = true\nreport = "out"\naliases.made = "answers:old"'
    )
    project.write_file("tests/test_ordinary.py", ORDINARY_TEST)
    project.write_file("old/knapsack/theirs.md", read_example_answer("right", "knapsack"))
    project.run_pytest().assert_outcomes(passed=1)
    assert (project.root / "out/metrics.csv").exists()


def test_shipped_specs_can_be_selected(project):
    project.run_pytest("--llm=answers:right", "--fidelity-specs=shipped", "-m", "study").assert_outcomes(passed=4)


def test_conftest_llm_option_takes_precedence(project):
    project.write_file("tests/conftest.py", CONFLICTING_OPTION)
    project.write_file("tests/test_own.py", 'def test_own(request):\n    assert request.config.option.llm == "theirs"')
    project.run_pytest("--llm=theirs").assert_outcomes(passed=1)
    project.run_pytest("--llm=theirs", "--fidelity-llm=answers:right", "--prompt=basic").assert_outcomes(passed=2)


def test_short_options_can_be_disabled(project):
    project.write_settings("short_options = false")
    project.write_file("tests/deep/conftest.py", CONFLICTING_OPTION)
    project.write_file("tests/deep/test_ordinary.py", ORDINARY_TEST)
    project.run_pytest().assert_outcomes(passed=1)


@pytest.mark.parametrize(
    ("files", "arguments", "message"),
    [
        ({"problem_specs/z.yaml": "description: x\ncolour: red"}, [], "*z.yaml:2: *colour*"),
        ({"problem_specs/z.yaml": "description: x\ncolour: red"}, ["-n2"], "*z.yaml:2: *colour*"),
        ({"problem_specs/more/diet.yml": ""}, [], "*duplicate spec name `diet`*"),
        ({"prompt_templates/mine.j2": "{{ optimum }}"}, ["--prompt=basic,mine"], "*mine.j2:1: 'optimum' is undefined"),
        ({}, ["--prompt=cto"], "*prompt `cto` not found*"),
        ({}, ["--llm=gpt-55"], "*model `gpt-55` was not found*"),
        ({}, ["--llm=missing.gguf"], "*the model file * does not exist*"),
        ({}, ["--fidelity-specs=nowhere"], "*no specs found in*nowhere*"),
        ({}, ["--fidelity-report=pyproject.toml/out"], "*cannot write the report*"),
    ],
)
def test_invalid_input_is_one_usage_error_before_any_request(project, server, files, arguments, message):
    project.add_spec("diet")
    for name, text in files.items():
        project.write_file(name, text)
    result = project.run_pytest("--llm=gpt-5", *arguments)
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    result.stderr.fnmatch_lines([message])
    assert result.stderr.str().count("ERROR") == 1
    assert server.requests == []


def test_builtin_marker_is_rejected_as_tag(project):
    spec = project.root / "problem_specs/knapsack.yaml"
    spec.write_text(spec.read_text().replace("[study]", "[skip]"))
    project.run_pytest("--llm=answers:wrong").stderr.fnmatch_lines(
        ["*the tag `skip` conflicts with a built-in pytest marker"]
    )


def test_prompt_option_without_llm_is_usage_error(project):
    project.run_pytest("--prompt=cot").stderr.fnmatch_lines(["*no LLM is configured*"])
