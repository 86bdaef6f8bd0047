"""End-to-end tests of provider behavior in a pytest run."""

import os

from tests.support.openai_server import build_completion
from tests.support.project import read_example_answer

RIGHT_ANSWER = read_example_answer("right", "knapsack")
TOKEN = "tok-9f8e7d6c5b4a39281706"


def test_partial_reply_is_retried_and_billed_and_reuse_is_reported(project, server):
    server.reply = lambda request: RIGHT_ANSWER if len(server.requests) > 1 else build_completion("max", "error")
    result = project.run_pytest("--llm=gpt-4o")
    result.assert_outcomes(passed=1)
    result.stdout.fnmatch_lines(["new calls: 2, of 300 tokens", "reused answers: 0"])

    server.reply = lambda request: (200, build_completion(RIGHT_ANSWER)[1] | {"model": "snapshot-2"})
    result = project.run_pytest("--llm=gpt-4o", "--fidelity-samples=2")
    result.stdout.fnmatch_lines(["the replies name 2 models: snapshot-1, snapshot-2", "reused answers: 1"])


def test_truncated_answer_fails_and_is_billed_once(project, server):
    """The first response is truncated but equivalent.

    The second is empty, because reasoning consumed the token limit.
    """
    server.reply = lambda request: build_completion(RIGHT_ANSWER, "length")
    for _ in range(2):
        project.run_pytest("--llm=gpt-4o,gpt-5", "--fidelity-max-tokens=800").assert_outcomes(failed=2)
    outcomes = [(record["verdict"], record["truncated"]) for record in project.read_records()]
    assert (outcomes, len(server.requests)) == ([("equivalent", True), ("unreadable", True)], 2)
    assert "Truncated by the token limit" in (project.report / "summary.md").read_text("utf-8")


def test_token_in_base_url_is_redacted_from_files_and_output(project, server, monkeypatch):
    base_url = os.environ["OPENAI_BASE_URL"].replace("/v1", f"/{TOKEN}/v1?key={TOKEN}")
    monkeypatch.setenv("OPENAI_BASE_URL", base_url)
    server.reply = lambda request: RIGHT_ANSWER if request["model"] == "gpt-4o" else (400, server.paths[-1])
    result = project.run_pytest("--llm=gpt-4o,gpt-5", "--log-file=log.txt", "--log-level=DEBUG", "--junitxml=junit.xml")
    result.assert_outcomes(passed=1, errors=1)
    paths = [path for path in project.root.rglob("*") if path.is_file()]
    assert {"stdout", "log.txt", "junit.xml", "report.html"} <= {path.name for path in paths}
    assert [path for path in paths if TOKEN.encode() in path.read_bytes()] == []
