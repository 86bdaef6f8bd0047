"""Tests the batched decoder on llama.cpp, with a small model that has random weights."""

import ast
import ctypes
import random
from collections import Counter
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import pytest

pytest.importorskip("llama_cpp", reason="needs the llama extra")

import llama_cpp

from pytest_optfidelity.llm.inference import context as context_module
from pytest_optfidelity.llm.inference.batch_decoder import BatchDecoder, DecodeRequest
from pytest_optfidelity.llm.inference.context import LlamaContext, Workload
from pytest_optfidelity.llm.inference.devices import CpuLoadMonitor, Device
from pytest_optfidelity.llm.inference.model import InferenceError, LlamaModel
from pytest_optfidelity.llm.inference.sampler import INVALID_TOKEN, MIN_P, TOP_K, TOP_P, sample_tokens
from tests.support.project import REPOSITORY
from tests.support.random_gguf import END_TOKEN, TINY_SHAPE, write_random_model

SYSTEM_AND_USER = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hello"}]
USER_ONLY_TEMPLATE = (
    "{% for m in messages %}{% if m.role == 'user' %}<{{ m.content }}>{% else %}ELSE{% endif %}{% endfor %}"
)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    with closing(LlamaModel(write_random_model(tmp_path_factory.mktemp("model") / "tiny.gguf"))) as model:
        yield model


@contextmanager
def open_decoder(model, max_sequences, temperature=0.0, sequence_length=256):
    workload = Workload(max_sequences, sequence_length, sequence_length, sequence_length)
    with (
        closing(LlamaContext(model, workload, max_sequences=max_sequences, thread_count=1)) as context,
        closing(BatchDecoder(context, temperature)) as decoder,
    ):
        yield decoder


def decode_prompts(decoder, requests):
    return [future.result(timeout=60).tokens for future in decoder.submit_requests(requests)]


def generate_tokens(length, seed):
    return random.Random(seed).choices(range(300, TINY_SHAPE.vocabulary_size), k=length)


def count_equal_outputs(first_outputs, second_outputs):
    return sum(first == second for first, second in zip(first_outputs, second_outputs, strict=True))


@pytest.mark.parametrize("temperature", [0, 1])
def test_batched_output_matches_single_output(model, temperature):
    header = generate_tokens(40, "header")
    requests = [DecodeRequest(header + generate_tokens(5 + 3 * seed, seed), 2 + seed % 7, seed) for seed in range(40)]
    with open_decoder(model, 1, temperature) as single, open_decoder(model, 8, temperature) as batched:
        expected, outputs = decode_prompts(single, requests), decode_prompts(batched, requests)
    assert [len(tokens) for tokens in outputs] == [request.max_tokens for request in requests]
    assert len(set(map(tuple, outputs))) > 30
    # Random weights leave many near ties, which rounding can flip.
    assert count_equal_outputs(outputs, expected) >= 30


def test_output_is_independent_of_other_sequences_tokens(model):
    """Vary only the tokens of the other prompts, so that the batch shapes and the rounding are constant."""

    def decode_with_neighbors(neighbor_seed):
        requests = [
            DecodeRequest(
                [7] * 40 + [300 + index] + generate_tokens(10 + index, index if index % 2 else neighbor_seed + index),
                5 + index,
                0,
            )
            for index in range(24)
        ]
        with open_decoder(model, 6) as decoder:
            return decode_prompts(decoder, requests)

    first, second = decode_with_neighbors(100), decode_with_neighbors(200)
    assert first[1::2] == second[1::2]
    assert count_equal_outputs(first[::2], second[::2]) == 0


def test_single_sequence_output_is_independent_of_request_order(model):
    requests = [DecodeRequest([7] * 50 + generate_tokens(20, seed), 40, 0) for seed in range(4)]
    with open_decoder(model, 1, temperature=1) as decoder:
        assert decode_prompts(decoder, requests) == decode_prompts(decoder, requests[::-1])[::-1]


def test_logits_are_independent_of_thread_count(model):
    def compute_logits(thread_count):
        workload = Workload(1, 1024, 1024, 1024)
        with closing(LlamaContext(model, workload, max_sequences=1, thread_count=thread_count)) as context:
            context.decode_batch(generate_tokens(333, 0), range(333), [0] * 333, [])
            prompt_logits = context.decode_batch(generate_tokens(333, 1), range(333, 666), [0] * 333, [332]).tolist()
            return prompt_logits, context.decode_batch([7], [666], [0], [0]).tolist()

    assert compute_logits(1) == compute_logits(2) == compute_logits(3)


def test_thread_count_adapts_to_external_cpu_load(monkeypatch):
    # The wall-clock time, the system-wide CPU time and the CPU time of this process.
    samples = iter([(0, 0, 0), (1, 4, 4), (2, 12, 6), (3, 20, 7), (4, 21, 8)])
    monkeypatch.setattr(CpuLoadMonitor, "_read_times", staticmethod(lambda: next(samples)))
    monkeypatch.setattr("psutil.cpu_count", lambda: 8)
    monitor = CpuLoadMonitor(4)
    assert [monitor.choose_thread_count() for _ in range(4)] == [4, 2, 1, 4]


def test_shared_prompt_is_decoded_once_and_seeds_differ(model):
    with open_decoder(model, 8, temperature=1) as decoder:
        outputs = decode_prompts(decoder, [DecodeRequest(generate_tokens(100, 0), 8, seed) for seed in range(8)])
        assert decoder.prefill_token_count == 100 + 7
    assert len(set(map(tuple, outputs))) == 8


def test_next_turn_reuses_cached_conversation(model):
    prompts = [generate_tokens(100, seed) for seed in range(2)]
    with open_decoder(model, 2) as decoder:
        replies = decode_prompts(decoder, [DecodeRequest(prompt, 10, 0) for prompt in prompts])
        turns = [DecodeRequest([*prompt, *reply, 5, 6], 3, 0) for prompt, reply in zip(prompts, replies, strict=True)]
        outputs = decode_prompts(decoder, turns[::-1])[::-1]
        assert decoder.prefill_token_count == 2 * (100 + 3)
    with open_decoder(model, 1) as decoder:
        assert outputs == decode_prompts(decoder, turns)


def test_free_slot_is_refilled_while_long_request_runs(model):
    with open_decoder(model, 2) as decoder:
        long_future, *short_futures = decoder.submit_requests(
            [DecodeRequest([7], count, 0) for count in (300, 2, 2, 2)]
        )
        long_future.result()
        assert all(future.done() for future in short_futures)


def test_close_fails_unfinished_and_later_requests(model):
    with open_decoder(model, 1, sequence_length=2048) as decoder:
        futures = decoder.submit_requests([DecodeRequest([7], 2000, 0)] * 50)
    for future in futures[-1], *decoder.submit_requests([DecodeRequest([7], 1, 0)]):
        with pytest.raises(InferenceError, match="cancelled"):
            future.result(timeout=0)


def test_full_cache_preempts_and_resumes_sequences(model):
    requests = [DecodeRequest(generate_tokens(20, seed), 200, 0) for seed in range(4)]
    with open_decoder(model, 4, sequence_length=128) as decoder:
        outputs = decode_prompts(decoder, requests)
        assert decoder.preemption_count > 0
    assert [len(tokens) for tokens in outputs] == [200] * 4
    with open_decoder(model, 4) as decoder:
        assert [tokens[:100] for tokens in outputs] == [tokens[:100] for tokens in decode_prompts(decoder, requests)]


def test_oversized_sequence_fails_without_affecting_others(model):
    with open_decoder(model, 2, sequence_length=128) as decoder:
        oversized, regular = decoder.submit_requests([DecodeRequest([7], 1000, 0), DecodeRequest([8], 200, 0)])
        with pytest.raises(InferenceError, match=r"not enough memory on .*exceeds the 256 tokens"):
            oversized.result()
        assert len(regular.result().tokens) == 200


def test_context_length_limits_prompt_and_output(model):
    with open_decoder(model, 1, sequence_length=2048) as decoder:
        too_long, nearly_full = decoder.submit_requests([DecodeRequest([7] * length, 10, 0) for length in (2048, 2045)])
        with pytest.raises(InferenceError, match="2048 tokens, and the model's context length is 2048"):
            too_long.result()
        assert (len(nearly_full.result().tokens), nearly_full.result().is_truncated) == (3, True)


def test_end_token_stops_generation(tmp_path):
    suppressed_tokens = [token for token in range(TINY_SHAPE.vocabulary_size) if token != END_TOKEN]
    path = write_random_model(tmp_path / "model.gguf", suppressed_tokens=suppressed_tokens)
    with closing(LlamaModel(path)) as model, open_decoder(model, 1, temperature=1) as decoder:
        result = decoder.submit_requests([DecodeRequest([7], 10, 0)])[0].result()
    assert (result.tokens, result.is_truncated) == ([], False)


def test_low_memory_reduces_sequence_count_or_raises(model, monkeypatch):
    def open_context(free_mib):
        monkeypatch.setattr(model, "gpu_layer_count", 0)
        monkeypatch.setattr(context_module, "query_cpu", lambda: Device("CPU", free_mib * 2**20))
        return closing(LlamaContext(model, Workload(100, 1024, 1024, 1024), max_sequences=None, thread_count=1))

    with open_context(4096) as large_context, open_context(20) as small_context:
        assert 1 < small_context.sequence_count < large_context.sequence_count == 32
    with pytest.raises(InferenceError, match="not enough memory on CPU: a context of 1024 tokens needs about 2 MiB"):
        open_context(1)


def simulate_gpu(model, monkeypatch, free_mib):
    """Patch `model` to use GPU batch sizes and sampling threads with `free_mib` of memory.

    Decoding uses the real device.
    """
    monkeypatch.setattr(model, "gpu_layer_count", 3)
    monkeypatch.setattr(context_module, "query_gpus", lambda: [Device("GPU", free_mib * 2**20)])


def test_gpu_configuration_decodes_maximum_sequence_count(model, monkeypatch):
    requests = [DecodeRequest(generate_tokens(12, seed), 2 + seed % 3, seed) for seed in range(300)]
    with open_decoder(model, 1, temperature=1) as decoder:
        expected = decode_prompts(decoder, requests)
    simulate_gpu(model, monkeypatch, 8192)
    with (
        closing(LlamaContext(model, Workload(300, 96, 96, 96), max_sequences=None, thread_count=2)) as context,
        closing(BatchDecoder(context, 1)) as decoder,
    ):
        assert context.sequence_count == 256
        assert count_equal_outputs(decode_prompts(decoder, requests), expected) >= 240


def test_failed_gpu_allocation_reduces_sequence_count_or_raises(model, monkeypatch):
    simulate_gpu(model, monkeypatch, 8192)
    create_context = llama_cpp.llama_init_from_model
    monkeypatch.setattr(
        llama_cpp,
        "llama_init_from_model",
        lambda handle, parameters: create_context(handle, parameters) if parameters.n_ctx <= 1024 else None,
    )
    with closing(LlamaContext(model, Workload(256, 256, 256, 256), max_sequences=None, thread_count=1)) as context:
        assert (context.sequence_count, context.capacity) == (4, 1024)
    with pytest.raises(InferenceError, match="not enough memory on GPU: a context of 2000 tokens"):
        LlamaContext(model, Workload(256, 2000, 2000, 2000), max_sequences=None, thread_count=1)


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        (
            "{{ bos_token }}{% for m in messages %}<{{ m.role }}:{{ m.content }}>{% endfor %}",
            "<system:Be brief.><user:Hello>",
        ),
        (USER_ONLY_TEMPLATE.replace("ELSE", ""), "<Be brief.\n\nHello>"),
        (USER_ONLY_TEMPLATE.replace("ELSE", "{{ raise_exception('no system role') }}"), "<Be brief.\n\nHello>"),
    ],
)
def test_chat_template_keeps_system_message_and_one_start_token(tmp_path, template, expected):
    path = write_random_model(tmp_path / "model.gguf", chat_template=template)
    with closing(LlamaModel(path, vocabulary_only=True)) as model:
        assert model.decode_tokens(model.tokenize_chat(SYSTEM_AND_USER)).replace("▁", " ") == f"<s>{expected}"


def compute_llama_cpp_probabilities(logits, temperature):
    chain = llama_cpp.llama_sampler_chain_init(llama_cpp.llama_sampler_chain_default_params())
    for sampler in (
        llama_cpp.llama_sampler_init_top_k(TOP_K),
        llama_cpp.llama_sampler_init_top_p(TOP_P, 1),
        llama_cpp.llama_sampler_init_min_p(MIN_P, 1),
        llama_cpp.llama_sampler_init_temp(temperature),
        llama_cpp.llama_sampler_init_dist(0),
    ):
        llama_cpp.llama_sampler_chain_add(chain, sampler)
    data = (llama_cpp.llama_token_data * len(logits))(*[(token, logit, 0) for token, logit in enumerate(logits)])
    candidates = llama_cpp.llama_token_data_array(data, len(logits), -1, False)
    llama_cpp.llama_sampler_apply(chain, ctypes.byref(candidates))
    llama_cpp.llama_sampler_free(chain)
    return {candidate.id: candidate.p for candidate in candidates.data[: candidates.size]}


@pytest.mark.parametrize("vocabulary_size", [300, 2047])
@pytest.mark.parametrize(("temperature", "logit_scale"), [(0.1, 1), (1, 1), (2, 3), (1, 8)])
def test_sampler_distribution_matches_llama_cpp(vocabulary_size, temperature, logit_scale):
    logits = np.random.default_rng(logit_scale).normal(0, logit_scale, vocabulary_size).astype(np.float32)
    logits[-1] = logits.max() - 0.1
    draw_count = 1000
    tokens = sample_tokens(np.tile(logits, (draw_count, 1)), temperature, (np.arange(draw_count) + 0.5) / draw_count)
    expected, counts = compute_llama_cpp_probabilities(logits, temperature), Counter(tokens.tolist())
    assert counts.keys() <= expected.keys()
    assert {token: counts[token] / draw_count for token in expected} == pytest.approx(expected, abs=1.1 / draw_count)


@pytest.mark.parametrize("temperature", [0, 0.1])
def test_sampler_flags_rows_that_are_not_finite(temperature):
    logits = np.zeros((3, 2000), np.float32)
    logits[:, 5] = 50, np.nan, np.inf
    assert sample_tokens(logits, temperature, np.full(3, 0.5)).tolist() == [5, INVALID_TOKEN, INVALID_TOKEN]


def test_inference_package_is_standalone_on_python_3_12():
    paths = [*Path(context_module.__file__).parent.glob("*.py"), REPOSITORY / "benchmarks/gguf_decoder.py"]
    for path in paths:
        tree = ast.parse(path.read_text(encoding="utf-8"), feature_version=(3, 12))
        modules = [node.module for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)]
        assert all(".llm.inference." in name for name in modules if name.startswith("pytest_optfidelity")), path
