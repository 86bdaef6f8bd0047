"""Times whole pytest processes and promptfoo on the same requests to a slow server on loopback.

    python -m benchmarks.run_speed PATH/promptfoo

promptfoo sends telemetry even when that is disabled, so both run in a network namespace that has only loopback.
"""

import argparse
import json
import socket
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from statistics import median

from benchmarks.support import PYTEST, REPOSITORY, generate_knapsack_answer, time_process, write_knapsacks
from tests.support.openai_server import KEY, OpenAIServer, serve_on_loopback
from tests.support.project import get_problem_name, read_records

CONCURRENCY, SERVER_LATENCY_S = 32, 0.2
NAMESPACE_COMMAND = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
PYTEST_OPTIONS = {
    "cold": ["--fidelity-refresh", "--cache-clear"],
    "replay without cached verdicts": ["--fidelity-replay", "--cache-clear"],
    "replay": ["--fidelity-replay"],
}


def write_promptfoo_config(directory, requests):
    """Send the prompts of `requests`, and check each answer for a substring."""
    config = {
        "prompts": ["{{prompt}}"],
        "providers": ["openai:chat:gpt-4o"],
        "defaultTest": {"assert": [{"type": "contains", "value": "max"}]},
        "tests": [{"vars": {"prompt": request["messages"][-1]["content"]}} for request in requests],
    }
    (directory / "promptfooconfig.json").write_text(json.dumps(config))


def time_promptfoo(executable, directory, environment):
    """Time one evaluation. Its response cache and its database are in `directory`."""
    disabled_features = dict.fromkeys(["PROMPTFOO_DISABLE_TELEMETRY", "PROMPTFOO_DISABLE_UPDATE"], "1")
    environment = environment | disabled_features | {"PROMPTFOO_CONFIG_DIR": str(directory / "promptfoo")}
    command = [executable, "eval", f"--max-concurrency={CONCURRENCY}", "--no-table", "--no-progress-bar"]
    timing = time_process(command, directory, environment)
    assert timing.status == 0
    return timing.seconds


def measure_runs(promptfoo, spec_count=240, repeat_count=5, seed=0):
    """Return the median seconds of each kind of run, for pytest and for promptfoo."""
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "expected only a loopback interface"
    api, seconds = OpenAIServer(), defaultdict(list)

    def reply_after_delay(request):
        time.sleep(SERVER_LATENCY_S)
        return generate_knapsack_answer(int(get_problem_name(request)[1:]))

    api.reply = reply_after_delay
    with tempfile.TemporaryDirectory() as temporary_directory, serve_on_loopback(api.create_handler()) as address:
        directory = Path(temporary_directory)
        environment = {"OPENAI_BASE_URL": f"{address}/v1", "OPENAI_API_KEY": KEY}
        write_knapsacks(directory, spec_count, seed)
        command = [*PYTEST, "--llm=gpt-4o", f"--fidelity-concurrency={CONCURRENCY}"]
        # The first iteration is a warm-up, in which promptfoo creates its database.
        for _ in range(repeat_count + 1):
            api.requests.clear()
            results = []
            for kind, options in PYTEST_OPTIONS.items():
                seconds[kind].append(time_process([*command, *options], directory, environment).seconds)
                records = read_records(directory / "fidelity-report")
                results.append([(record["verdict"], record["findings"], record["metrics"]) for record in records])
            assert all(result == results[0] for result in results)
            assert [verdict for verdict, *_ in results[0]].count("equivalent") == spec_count * 4 // 5
            write_promptfoo_config(directory, api.requests)
            with tempfile.TemporaryDirectory() as cache_directory:
                for kind in "promptfoo cold", "promptfoo replay":
                    peer_environment = environment | {"PROMPTFOO_CACHE_PATH": cache_directory}
                    seconds[kind].append(time_promptfoo(promptfoo, directory, peer_environment))
            assert len(api.requests) == 2 * spec_count
    return {kind: median(values[1:]) for kind, values in seconds.items()}


def measure_runs_in_namespace(promptfoo, repeat_count=5, seed=0):
    script = "import json, sys; from benchmarks.run_speed import measure_runs as run; "
    script += f"print(json.dumps(run(sys.argv[1], repeat_count={repeat_count}, seed={seed})))"
    command = [*NAMESPACE_COMMAND, sys.executable, "-c", script, promptfoo.absolute()]
    return json.loads(subprocess.check_output(command, cwd=REPOSITORY))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("promptfoo", type=Path, help="the promptfoo executable")
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()
    for run_kind, run_seconds in measure_runs_in_namespace(arguments.promptfoo, arguments.repeats).items():
        print(f"{run_kind:32}{run_seconds:6.2f} s")
