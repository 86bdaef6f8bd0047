"""A loaded GGUF file: its metadata, tokenizer and chat template."""

import ctypes
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import llama_cpp
from llama_cpp.llama_chat_format import Jinja2ChatFormatter

from pytest_optfidelity.llm.inference.native_log import capture_native_log


class InferenceError(Exception):
    """Raised when llama.cpp cannot load the model or complete a request."""


class LlamaModel:
    def __init__(self, path: Path, *, vocabulary_only: bool = False) -> None:
        """Load the file at `path`, with every layer on the GPU if there is one."""
        parameters = llama_cpp.llama_model_default_params()
        parameters.vocab_only, parameters.n_gpu_layers = vocabulary_only, -1
        with capture_native_log() as log:
            llama_cpp.llama_backend_init()
            self.handle = llama_cpp.llama_model_load_from_file(os.fsencode(path), parameters)
        if not self.handle:
            raise InferenceError(f"llama.cpp cannot load {path}: {log.format_errors()}")
        offload_match = re.search(r"offloaded (\d+)/\d+ layers to GPU", log.text)
        self.gpu_layer_count = int(offload_match[1]) if offload_match else 0
        self._vocabulary = llama_cpp.llama_model_get_vocab(self.handle)
        self.vocabulary_size: int = llama_cpp.llama_vocab_n_tokens(self._vocabulary)
        self.name = self.get_metadata("general.name")
        self.context_length = int(self.get_hyperparameter("context_length") or 0)
        self.is_end_token = cache(self._is_end_token)
        self._get_piece = cache(self._read_piece)

    def close(self) -> None:
        llama_cpp.llama_model_free(self.handle)

    def get_metadata(self, key: str) -> str | None:
        if (length := llama_cpp.llama_model_meta_val_str(self.handle, key.encode(), None, 0)) < 0:
            return None
        buffer = ctypes.create_string_buffer(length + 1)
        llama_cpp.llama_model_meta_val_str(self.handle, key.encode(), buffer, len(buffer))
        return buffer.value.decode(errors="replace")

    def get_hyperparameter(self, name: str) -> str | None:
        return self.get_metadata(f"{self.get_metadata('general.architecture')}.{name}")

    def get_suppressed_tokens(self) -> list[int]:
        """Return the token ids that the GGUF metadata excludes from sampling."""
        token_count = ctypes.c_int32()
        tokens = llama_cpp.llama_vocab_get_suppress_tokens(self._vocabulary, ctypes.byref(token_count))
        return [tokens[index] for index in range(token_count.value)]

    def tokenize_text(self, text: str) -> list[int]:
        data = text.encode(errors="replace")
        token_count = -llama_cpp.llama_tokenize(self._vocabulary, data, len(data), None, 0, False, True)
        tokens = (llama_cpp.llama_token * token_count)()
        llama_cpp.llama_tokenize(self._vocabulary, data, len(data), tokens, token_count, False, True)
        return list(tokens)

    def decode_tokens(self, tokens: Iterable[int]) -> str:
        """Concatenate the pieces of `tokens`. Avoids `llama_detokenize`, which removes spaces before punctuation."""
        return b"".join(map(self._get_piece, tokens)).decode(errors="replace")

    def tokenize_chat(self, messages: Sequence[Mapping[str, Any]]) -> list[int]:
        tokens = self.tokenize_text(self.format_chat(messages))
        start_token = llama_cpp.llama_vocab_bos(self._vocabulary)
        if llama_cpp.llama_vocab_get_add_bos(self._vocabulary) and tokens[:1] != [start_token]:
            tokens.insert(0, start_token)
        return tokens

    def format_chat(self, messages: Sequence[Mapping[str, Any]]) -> str:
        """Apply the chat template to `messages`.

        An unsupported system message is merged into the first user message.
        """
        if messages[0]["role"] != "system":
            return self._render_template(messages)
        system_message, user_message, *later_messages = messages
        try:
            prompt = self._render_template(messages)
            if prompt != self._render_template([{**system_message, "content": "\0"}, *messages[1:]]):
                return prompt
        except InferenceError:
            pass
        merged_message = {"role": "user", "content": f"{system_message['content']}\n\n{user_message['content']}"}
        return self._render_template([merged_message, *later_messages])

    def _render_template(self, messages: Sequence[Mapping[str, Any]]) -> str:
        try:
            return str(self._formatter(messages=list(messages)).prompt)
        except InferenceError:
            raise
        except Exception as error:  # An expression in a template can raise any exception.
            raise InferenceError(f"the model's chat template failed: {error}") from None

    @cached_property
    def _formatter(self) -> Any:
        if (template := self.get_metadata("tokenizer.chat_template")) is None:
            raise InferenceError(
                "missing chat template (tokenizer.chat_template) in the model file; use an instruction-tuned model"
            )
        start_text, end_text = (
            self.decode_tokens([token] if token >= 0 else [])
            for token in (llama_cpp.llama_vocab_bos(self._vocabulary), llama_cpp.llama_vocab_eos(self._vocabulary))
        )
        return Jinja2ChatFormatter(template, eos_token=end_text, bos_token=start_text)

    def _is_end_token(self, token: int) -> bool:
        return bool(llama_cpp.llama_vocab_is_eog(self._vocabulary, token))

    def _read_piece(self, token: int) -> bytes:
        """Return the bytes of `token`. Control tokens are kept, because some delimit a model's reasoning."""
        length = -llama_cpp.llama_token_to_piece(self._vocabulary, token, None, 0, 0, True)
        buffer = ctypes.create_string_buffer(length)
        llama_cpp.llama_token_to_piece(self._vocabulary, token, buffer, length, 0, True)
        return buffer.raw
