"""Output tokens per second of whole pytest runs with a GGUF model, and agreement between greedy outputs.

python -m benchmarks.gguf_run MODEL.gguf [--server PATH/llama-server]
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from loky import cpu_count

from benchmarks.gguf_decoder import start_llama_server

SPEC_DIRECTORY = Path(__file__).parents[1] / "problem_specs"
SERVER_SLOT_LENGTH = 2048


def write_specs(directory, spec_count, copied_name):
    """Write `spec_count` copies of the spec `copied_name` to `directory`.

    Unique titles prevent shared prompt prefixes.
    """
    shutil.copytree(SPEC_DIRECTORY, directory)
    for path in sorted(directory.glob("*.yaml"))[0 if copied_name else spec_count :]:
        path.unlink()
    for index in range(spec_count if copied_name else 0):
        text = (SPEC_DIRECTORY / f"{copied_name}.yaml").read_text(encoding="utf-8")
        (directory / f"copy{index}.yaml").write_text(
            text.replace("title: ", f"title: No. {index} ", 1), encoding="utf-8"
        )


def run_pytest(directory, arguments, environment=None):
    """Run pytest with `arguments` in `directory`, and return the wall-clock seconds and the records by problem."""
    command = [sys.executable, "-m", "pytest", "-q", "--fidelity-refresh", *arguments]
    start_time = time.perf_counter()
    process = subprocess.run(
        command, cwd=directory, env=os.environ | (environment or {}), capture_output=True, text=True
    )
    seconds = time.perf_counter() - start_time
    if process.returncode not in (0, 1):
        raise RuntimeError(process.stdout + process.stderr)
    lines = (directory / "fidelity-report/results.jsonl").read_text(encoding="utf-8").splitlines()
    return seconds, {record["problem"]: record for record in map(json.loads, lines)}


def measure_configurations(directory, options):
    """Yield the name, elapsed seconds and records of each configuration in `options`."""
    arguments = [f"--fidelity-max-tokens={options.max_tokens}", "--fidelity-temperature=0"]
    model_argument = f"--llm={options.model.resolve()}"
    yield "`--fidelity-concurrency=1`", *run_pytest(directory, [model_argument, *arguments, "--fidelity-concurrency=1"])
    yield "default", *run_pytest(directory, [model_argument, *arguments])
    if options.server:
        server_arguments = ["--parallel", options.specs, "--ctx-size", options.specs * SERVER_SLOT_LENGTH]
        server_arguments += ["--threads", cpu_count(only_physical_cores=True)]
        arguments += ["--llm=openai:local", f"--fidelity-concurrency={options.specs}"]
        for extra_arguments in [], ["--kv-unified"]:
            with start_llama_server(options.server, options.model, *server_arguments, *extra_arguments) as url:
                measurement = run_pytest(
                    directory, arguments, {"OPENAI_BASE_URL": f"{url}/v1", "OPENAI_API_KEY": "none"}
                )
            yield " ".join([f"llama-server, {options.specs} slots", *extra_arguments]), *measurement


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("--server", type=Path, help="the llama-server executable")
    parser.add_argument("--specs", type=int, default=16, help="how many shipped specs to use, in name order")
    parser.add_argument("--copies-of", metavar="SPEC", help="use copies of this shipped spec instead")
    parser.add_argument("--max-tokens", type=int, default=128)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        (directory / "pytest.ini").touch()
        write_specs(directory / "problem_specs", options.specs, options.copies_of)
        print("| run | s | input tokens | output tokens | output tokens/s | speedup | same text |\n|" + "---|" * 7)
        single_rate = single_records = None
        for name, seconds, records in measure_configurations(directory, options):
            input_tokens, output_tokens = (
                sum(record["metrics"][metric] for record in records.values())
                for metric in ("input_tokens", "output_tokens")
            )
            rate = output_tokens / seconds
            single_rate, single_records = single_rate or rate, single_records or records
            same_count = sum(
                record["answer"] == single_records[problem]["answer"] for problem, record in records.items()
            )
            cells = [name, f"{seconds:.1f}", input_tokens, output_tokens, f"{rate:.0f}", f"{rate / single_rate:.2f}"]
            print("|", " | ".join(map(str, cells)), f"| {same_count} of {len(records)} |", flush=True)


if __name__ == "__main__":
    main()
