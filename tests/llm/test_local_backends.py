import sys
from http.server import BaseHTTPRequestHandler

import pytest
from huggingface_hub import constants

from pytest_optfidelity.errors import SetupError
from pytest_optfidelity.llm.backends.factory import HUB_ALIASES, Alias, create_backend
from pytest_optfidelity.llm.backends.gguf import GgufBackend, HubFile
from pytest_optfidelity.llm.protocol import GenerationError, Question, Request, SamplingOptions
from tests.support.openai_server import serve_on_loopback

QUESTION = Question("diet", "cot", stages=("one", "two"))
REQUEST = Request("diet", "cot", 0, ())


def build_backend(name, directory, **alias_fields):
    alias = Alias(model=name, **alias_fields)
    return create_backend(alias, SamplingOptions(), base_directory=directory, root_directory=directory, timeout=1)


def test_answer_file_yields_one_call_without_messages_or_usage(tmp_path):
    path = tmp_path / "made/diet/cot.md"
    path.parent.mkdir(parents=True)
    path.write_bytes("x ≥ 0".encode("utf-8-sig"))
    answers = build_backend("answers:made", tmp_path)
    call = answers.complete_request(REQUEST)
    assert (call.text, call.messages, call.latency_s, call.input_tokens) == ("x ≥ 0", (), None, None)

    path.write_bytes(b"\xff\xfe")
    with pytest.raises(GenerationError, match="save the file as UTF-8"):
        answers.complete_request(REQUEST)


@pytest.mark.parametrize(
    ("name", "alias", "message"),
    [
        ("answers:nowhere", {}, "no answer file found"),
        ("missing.gguf", {}, "missing.gguf does not exist"),
        ("hf:owner/model.gguf", {}, "hf:OWNER/REPO/FILE.gguf"),
        ("openai:", {}, "missing model name"),
        ("qwen3-4b", {}, "require the `llama` extra"),
        ("model.gguf", {"parameters": {"top_p": 1}}, "apply only to API models"),
    ],
)
def test_invalid_backend_configuration_raises_setup_error(tmp_path, monkeypatch, name, alias, message):
    monkeypatch.setitem(sys.modules, "llama_cpp", None)
    with pytest.raises(SetupError, match=message):
        build_backend(name, tmp_path, **alias).prepare_questions([QUESTION])


@pytest.mark.parametrize("name", HUB_ALIASES)
def test_shipped_aliases_are_gguf_models(tmp_path, name):
    assert isinstance(build_backend(name, tmp_path), GgufBackend)


def test_gguf_identity_uses_relative_path_and_content_fingerprint(tmp_path):
    backend = build_backend("models/../m.gguf", tmp_path)
    assert (backend.identity.model, backend.detect_revision(is_offline=True).fingerprint) == ("m.gguf", None)
    revisions = set()
    for last_byte in b"ab":
        (tmp_path / "m.gguf").write_bytes(bytes(10_000) + bytes([last_byte]))
        revisions.add(build_backend(str(tmp_path / "m.gguf"), tmp_path).detect_revision(is_offline=True).fingerprint)
    assert len(revisions - {None}) == 2


class HubHandler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        exists = self.path == "/owner/repo/resolve/main/q4/model.gguf"
        self.send_response(200 if exists else 404)
        headers = {"ETag": '"abc"', "X-Repo-Commit": "0" * 40} if exists else {"X-Error-Code": "EntryNotFound"}
        for name, value in {**headers, "Content-Length": "4"}.items():
            self.send_header(name, value)
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(b"GGUF")


def test_hub_file_downloads_through_huggingface_client(tmp_path, monkeypatch):
    with serve_on_loopback(HubHandler) as address:
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, address)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", address)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        assert HubFile("owner/repo", "q4/model.gguf").download_file().read_bytes() == b"GGUF"
        with pytest.raises(SetupError, match=r"cannot download other\.gguf from owner/repo"):
            HubFile("owner/repo", "other.gguf").download_file()
