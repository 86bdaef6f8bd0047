"""Tests that a sandbox startup failure is reported as a setup error, and never as a verdict."""

import pytest

from tests.support.project import REPOSITORY

BREAK_SANDBOX = """from pytest_optfidelity.frontends.python.sandbox import client
client._BOOTSTRAP_CODE = "raise SystemExit('Landlock is disabled')"
"""


@pytest.mark.parametrize("prompt", ["code", "custom"])
def test_sandbox_failure_stops_run_before_first_request(project, server, prompt):
    project.write_file("conftest.py", BREAK_SANDBOX)
    project.write_file("prompt_templates/custom.j2", "{{ problem }}\nAnswer in Python.")
    project.add_spec("diet")
    result = project.run_pytest("--llm=gpt-5", f"--prompt={prompt}")
    output = result.stdout.str() + result.stderr.str()
    assert (result.ret, output.count("Landlock is disabled"), server.requests) == (pytest.ExitCode.USAGE_ERROR, 1, [])


def test_sandbox_failure_on_unrequested_script_produces_no_verdict(project, server):
    project.write_file("conftest.py", BREAK_SANDBOX)
    server.reply = lambda request: (REPOSITORY / "examples/right/knapsack/code.md").read_text()
    result = project.run_pytest("--llm=gpt-5", "--prompt=cot")
    assert "Landlock is disabled" in result.stdout.str() + result.stderr.str()
    assert (result.ret != 0, [record["verdict"] for record in project.read_records()]) == (True, [None])
