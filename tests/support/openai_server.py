"""An OpenAI-compatible loopback server that rejects the same parameters as reasoning models."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from typing import Any

KEY = "sk-test-0123456789abcdef"
RESPONSES_ONLY_MODEL = "gpt-5.5-pro"
REASONING_MODELS = ("gpt-5", "gpt-6-sol", "my-deployment", RESPONSES_ONLY_MODEL)
MODELS = (*REASONING_MODELS, "gpt-4o")
# The tokens that a reasoning model uses before its first visible token.
REASONING_TOKENS = 2000
INPUT_TOKENS, ANSWER_TOKENS = 100, 50

Body = dict[str, Any]
Response = tuple[int, Body | str]


def build_completion(text: str | None, finish_reason: str = "stop", output_tokens: int = ANSWER_TOKENS) -> Response:
    choice = {"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": finish_reason}
    usage = {"prompt_tokens": INPUT_TOKENS, "completion_tokens": output_tokens}
    return 200, {"object": "chat.completion", "model": "snapshot-1", "choices": [choice], "usage": usage}


def build_responses_reply(text: str | None, **fields: Any) -> Response:
    reasoning = {"type": "reasoning", "summary": [], "content": [{"type": "reasoning_text", "text": "Thinking."}]}
    message = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]}
    usage = {"input_tokens": INPUT_TOKENS, "output_tokens": ANSWER_TOKENS}
    output = [reasoning, message] if text else [reasoning]
    return 200, {"model": "snapshot-1", "status": "completed", "error": None, "output": output, "usage": usage} | fields


def build_error_response(status: int, message: str, code: str | None = None, param: str | None = None) -> Response:
    return status, {"error": {"message": message, "type": "invalid_request_error", "param": param, "code": code}}


class _Server(ThreadingHTTPServer):
    request_queue_size = 256

    def handle_error(self, request: object, client_address: object) -> None:
        """Ignore broken connections, which the timeout and interrupt tests cause."""


@contextmanager
def serve_on_loopback(handler: type[BaseHTTPRequestHandler]) -> Iterator[str]:
    with _Server(("127.0.0.1", 0), handler) as server:
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


class OpenAIServer:
    def __init__(self) -> None:
        # Maps a valid request to an answer's text or to a complete response.
        self.reply: Callable[[Body], str | Response] = lambda request: "an answer"
        self.lists_models = True
        # The entries of `/models`. If set, `/models/NAME` does not exist, as on llama-server and vLLM.
        self.model_cards: list[Body] | None = None
        self.response_headers = {"Retry-After-Ms": "1"}
        self.requests: list[Body] = []
        # These have one element for each request, including GET requests.
        self.request_headers: list[dict[str, str]] = []
        self.paths: list[str] = []
        self.keys: list[str] = []

    def create_handler(self) -> type[BaseHTTPRequestHandler]:
        api = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def do_GET(self) -> None:
                self.send_reply(
                    api.look_up_model(self.record_request(), self.path.partition("?")[0].rpartition("/")[2])
                )

            def do_POST(self) -> None:
                request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                api.requests.append(request)
                self.send_reply(
                    api.check_access(self.record_request(), request["model"]) or api.complete_request(request)
                )

            def record_request(self) -> str:
                """Record the current request, and return its API key."""
                api.paths.append(self.path)
                api.request_headers.append({name.lower(): value for name, value in self.headers.items()})
                api.keys.append(key := self.headers["Authorization"].removeprefix("Bearer "))
                return key

            def send_reply(self, response: Response) -> None:
                status, body = response
                content = (body if isinstance(body, str) else json.dumps(body)).encode()
                self.send_response(status)
                self.send_header("Content-Type", "application/json")
                self.send_header("Content-Length", str(len(content)))
                for name, value in api.response_headers.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(content)

            def log_message(self, *args: object) -> None:
                pass

        return Handler

    def look_up_model(self, key: str, name: str) -> Response:
        if not self.lists_models or (self.model_cards and name != "models"):
            return 404, "Not Found"
        if name == "models":
            return 200, {"data": self.model_cards or [{"id": model} for model in MODELS]}
        return self.check_access(key, name) or (200, {"id": name, "object": "model"})

    def check_access(self, key: str, model: str) -> Response | None:
        if key != KEY:
            return build_error_response(401, f"Incorrect API key provided: {key}", "invalid_api_key")
        if model not in MODELS and not self.model_cards:
            return build_error_response(404, f"The model `{model}` does not exist", "model_not_found")
        return None

    def complete_request(self, request: Body) -> Response:
        reasoning = REASONING_TOKENS if request["model"] in REASONING_MODELS else 0
        if request["model"] == RESPONSES_ONLY_MODEL and "input" not in request:
            return build_error_response(
                404, "This model is only supported in v1/responses and not in v1/chat/completions."
            )
        if reasoning:
            for name in ("max_tokens", "stop", "n"):
                if name in request:
                    return build_error_response(400, f"Unsupported parameter: '{name}'", "unsupported_parameter", name)
            if request.get("temperature", 1) != 1:
                return build_error_response(
                    400, "Only the default (1) value is supported.", "unsupported_value", "temperature"
                )
            if request.get("max_completion_tokens", float("inf")) <= reasoning:
                return build_completion("", "length", request["max_completion_tokens"])
        reply = self.reply(request)
        if isinstance(reply, str) and "input" in request:
            return build_responses_reply(reply)
        return build_completion(reply, output_tokens=reasoning + ANSWER_TOKENS) if isinstance(reply, str) else reply
