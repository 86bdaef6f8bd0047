"""Output tokens per second of the batched decoder, one request at a time, and llama-server.

python -m benchmarks.gguf_decoder MODEL.gguf [--server PATH/llama-server]

It needs only llama-cpp-python and psutil, and runs on Python 3.12. The prompts are random tokens.
"""

import argparse
import json
import random
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener

import psutil

from pytest_optfidelity.llm.inference.batch_decoder import BatchDecoder, DecodeRequest
from pytest_optfidelity.llm.inference.context import LlamaContext, Workload
from pytest_optfidelity.llm.inference.model import LlamaModel
from pytest_optfidelity.llm.inference.sampler import describe_sampling

TEMPERATURE = 0.1
HEADER_LENGTH = 32
FIRST_WORD_TOKEN = 300
SERVER_START_TIMEOUT_S = 120
open_url = build_opener(ProxyHandler({})).open


def generate_requests(vocabulary_size, request_count, mean_length, sample_count=1, seed=0):
    """Return requests with a common header, whose prompt and output lengths are uniform within 50% of `mean_length`."""
    generator = random.Random(seed)

    def generate_length():
        return generator.randint(mean_length // 2, mean_length * 3 // 2)

    vocabulary = range(FIRST_WORD_TOKEN, vocabulary_size)
    header, requests = generator.choices(vocabulary, k=HEADER_LENGTH), []
    while len(requests) < request_count:
        prompt = header + generator.choices(vocabulary, k=max(generate_length() - HEADER_LENGTH, 1))
        requests += [DecodeRequest(prompt, generate_length(), sample) for sample in range(sample_count)]
    return requests[:request_count]


def get_max_length(requests):
    return max(len(request.prompt_tokens) + request.max_tokens for request in requests)


def measure_throughput(complete_request, requests, warmup_requests, concurrency):
    """Return output tokens per second, including prompt processing. `complete_request` returns a token count."""
    with ThreadPoolExecutor(concurrency) as pool:
        list(pool.map(complete_request, warmup_requests))
        start_time = time.perf_counter()
        return sum(pool.map(complete_request, requests)) / (time.perf_counter() - start_time)


def measure_decoder(model, requests, warmup_requests, max_sequences, thread_count):
    max_length = get_max_length(requests)
    workload = Workload(len(requests), max_length, max_length, max_length)
    with (
        closing(LlamaContext(model, workload, max_sequences=max_sequences, thread_count=thread_count)) as context,
        closing(BatchDecoder(context, TEMPERATURE)) as decoder,
    ):

        def complete_request(request):
            return len(decoder.submit_requests([request])[0].result().tokens)

        return measure_throughput(complete_request, requests, warmup_requests, context.sequence_count), context


@contextmanager
def start_llama_server(executable, model_path, *arguments):
    """Run llama-server on a free loopback port, and yield its URL once the model is loaded."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    command = [str(argument) for argument in (executable, "--model", model_path, "--port", port, *arguments)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            deadline = time.monotonic() + SERVER_START_TIMEOUT_S
            while process.poll() is None and time.monotonic() < deadline:
                with suppress(OSError), open_url(f"{url}/health"):
                    break
                time.sleep(0.1)
            else:
                raise RuntimeError(f"llama-server did not start: {' '.join(command)}")
            yield url
        finally:
            process.kill()


def measure_server(executable, model_path, requests, warmup_requests, slot_count, thread_count, extra_arguments):
    context_length = slot_count * (get_max_length(requests) // 256 + 1) * 256
    arguments = ["--parallel", slot_count, "--ctx-size", context_length, "--threads", thread_count]
    arguments += ["--threads-http", slot_count + 4, "--n-gpu-layers", "all", *extra_arguments.split()]
    with start_llama_server(executable, model_path, *arguments) as url:

        def complete_request(request):
            body = {"prompt": request.prompt_tokens, "n_predict": request.max_tokens, "seed": request.seed}
            data = json.dumps(body | describe_sampling(TEMPERATURE) | {"response_fields": ["tokens_predicted"]})
            with open_url(Request(f"{url}/completion", data.encode(), {"Content-Type": "application/json"})) as reply:
                return json.load(reply)["tokens_predicted"]

        return measure_throughput(complete_request, requests, warmup_requests, slot_count)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("--server", type=Path, help="the llama-server executable")
    parser.add_argument("--server-arguments", action="append", help="one more server configuration; repeatable")
    parser.add_argument("--requests", type=int, default=512)
    parser.add_argument("--length", type=int, default=320, help="mean tokens of a prompt, and of an output")
    parser.add_argument("--samples", type=int, default=1, help="requests for each distinct prompt")
    parser.add_argument("--threads", type=int, default=psutil.cpu_count(logical=False))
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()

    with closing(LlamaModel(options.model)) as model:
        requests = generate_requests(
            model.vocabulary_size, options.requests, options.length, options.samples, options.seed
        )
        warmup_requests = generate_requests(model.vocabulary_size, 4, 16, seed=options.seed + 1)
        single_rate, _ = measure_decoder(model, requests[:4], warmup_requests, 1, options.threads)
        batched_rate, context = measure_decoder(model, requests, warmup_requests, None, options.threads)
        print(
            f"{context.device_name}, {model.gpu_layer_count} GPU layers, flash attention {context.uses_flash_attention}"
        )

    def print_row(name, rate):
        print(f"| {name} | {rate:.0f} | {rate / single_rate:.1f} |", flush=True)

    print("\n| decoder | output tokens/s | speedup |\n|---|---|---|")
    print_row("one request at a time", single_rate)
    print_row(f"batched, {context.sequence_count} sequences", batched_rate)
    for arguments in options.server_arguments or [""] if options.server else []:
        rate = measure_server(
            options.server, options.model, requests, warmup_requests, context.sequence_count, options.threads, arguments
        )
        print_row(f"llama-server, {context.sequence_count} slots {arguments}".strip(), rate)


if __name__ == "__main__":
    main()
