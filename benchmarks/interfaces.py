"""Times each job through each interface, on random inputs at scales 1 and 10."""

import json
import shutil
import sys
import tempfile
import time
from pathlib import Path
from random import Random
from statistics import median

from benchmarks import authoring
from benchmarks.diff_speed import build_facility_location
from benchmarks.support import (
    OPTFIDELITY,
    PYTEST,
    generate_knapsack_answer,
    measure_peak_memory,
    time_process,
    write_knapsacks,
)
from pytest_optfidelity import diff, load_spec, read_answer, score
from tests.support.openai_server import KEY, OpenAIServer, serve_on_loopback

TRANSPORT = {
    "description": "Ship from plants to markets at least cost, within each supply and meeting each demand.",
    "sets": {"P": "plants", "M": "markets"},
    "parameters": {"supply[P]": "supply of the plant", "demand[M]": "demand of the market", "cost[P,M]": "unit cost"},
    "variables": {"ship[P,M]": {"domain": "continuous", "about": "units shipped"}},
    "minimize": "sum(cost[p,m] * ship[p,m] for p in P for m in M)",
    "constraints": {
        "supply": "sum(ship[p,m] for m in M) <= supply[p] for p in P",
        "demand": "sum(ship[p,m] for p in P) >= demand[m] for m in M",
        "nonnegative": "ship[p,m] >= 0 for p in P for m in M",
    },
}
ANSWER = r"""Let $s_i$ be the supply of plant $i \in P$, and $d_j$ the demand of market $j \in M$.
Let $c_{ij}$ be the unit cost.
Let $x_{ij}$ be the units shipped from plant $i$ to market $j$.
$$\min \sum_{i \in P} \sum_{j \in M} c_{ij} x_{ij}$$
subject to
$$\sum_{j \in M} x_{ij} \le s_i \quad \forall i \in P$$
$$\sum_{i \in P} x_{ij} \ge d_j \quad \forall j \in M$$
$$x_{ij} \ge 0 \quad \forall i \in P, j \in M$$
"""
# Auxiliary variables in inequalities cannot be substituted, so the verdict needs a proof by the solver.
REFORMULATION = (
    ANSWER.replace(r"c_{ij} x_{ij}$$", "z_{ij}$$")
    .replace("subject to\n", "subject to\n" + r"$$z_{ij} \ge c_{ij} x_{ij} \quad \forall i \in P, j \in M$$" + "\n")
    .replace("$$\\min", "Let $z_{ij}$ be an auxiliary variable for the charge on a route.\n$$\\min")
)
EXPLANATION = "\nParagraph {index} explains that each plant $i$ ships at most $s_i$ units, and that costs are linear.\n"
SCRIPT = """```python
import pulp
def build_model(data):
    plants, markets = range(len(data["P"])), range(len(data["M"]))
    model = pulp.LpProblem("transport", pulp.LpMinimize)
    x = {(i, j): model.add_variable(f"x_{i}_{j}", lowBound=0) for i in plants for j in markets}
    model += pulp.lpSum(data["cost"][i][j] * x[i, j] for i, j in x)
    for i in plants:
        model += pulp.lpSum(x[i, j] for j in markets) <= data["supply"][i]
    for j in markets:
        model += pulp.lpSum(x[i, j] for i in plants) >= data["demand"][j]
    return model
```"""
EMPTY_TESTS = 'import pytest\n@pytest.mark.parametrize("index", range({count}))\ndef test_empty(index):\n    pass\n'


def measure_warm_call(function, *arguments, run_count=7, **keywords):
    seconds = []
    for _ in range(run_count + 1):
        start = time.perf_counter()
        function(*arguments, **keywords)
        seconds.append(time.perf_counter() - start)
    return median(seconds[1:])


def measure_process(command, directory, status=0, run_count=3):
    timings = [time_process(command, directory) for _ in range(run_count)]
    assert {timing.status for timing in timings} == {status}, command
    return median(timing.seconds for timing in timings)


def generate_transport_instance(generator, plants, markets):
    def draw_integers(count, minimum, maximum):
        return [generator.randint(minimum, maximum) for _ in range(count)]

    min_supply = 30 * markets // plants
    data = {"supply": draw_integers(plants, min_supply, 2 * min_supply), "demand": draw_integers(markets, 10, 30)}
    return {"data": data | {"P": plants, "M": markets, "cost": [draw_integers(markets, 1, 99) for _ in range(plants)]}}


def measure_single_problem(directory, scale, generator):
    """Time a spec of three instances, with 24 variables at `scale` 1."""
    plants, markets = (4, 6) if scale == 1 else (12, 20)
    instances = [generate_transport_instance(generator, plants + offset, markets - offset) for offset in (0, -1, 2)]
    wrong = ANSWER.replace(r"\le s_i", r"\le 2 s_i")
    files = {"problem_specs/t.yaml": json.dumps(TRANSPORT | {"instances": instances}), "a/t/basic.md": ANSWER}
    for name, text in (files | {"wrong.md": wrong, "pytest.ini": ""}).items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text)
    spec, paths = load_spec(directory / "problem_specs/t.yaml"), list(files)
    yield "read", "API", measure_warm_call(read_answer, ANSWER, spec=spec)
    yield "read", "shell", measure_process([*OPTFIDELITY, "read", "--spec", *paths], directory)
    yield "score a correct answer", "API", measure_warm_call(score, spec, ANSWER)
    yield "score a correct answer", "shell", measure_process([*OPTFIDELITY, "score", *paths], directory)
    yield "score a correct answer", "pytest", measure_process([*PYTEST, "--llm=answers:a", "--cache-clear"], directory)
    yield "score a wrong answer", "API", measure_warm_call(score, spec, wrong)
    yield "score a wrong answer", "shell", measure_process([*OPTFIDELITY, "score", paths[0], "wrong.md"], directory, 1)
    long_answer = "".join(EXPLANATION.format(index=index) for index in range(50 * scale)) + ANSWER
    for job, answer in (
        ("score an answer of 5,000 characters", long_answer),
        ("score a PuLP script", SCRIPT),
        ("prove a reformulation", REFORMULATION),
    ):
        assert score(spec, answer).verdict == "equivalent", job
        (directory / paths[1]).write_text(answer)
        yield job, "API", measure_warm_call(score, spec, answer, run_count=3)
        yield job, "shell", measure_process([*OPTFIDELITY, "score", *paths], directory)
        yield job, "pytest", measure_process([*PYTEST, "--llm=answers:a", "--cache-clear"], directory)


def measure_model_files(directory, scale, generator):
    """Time `diff` on files with 2,000 nonzeros at `scale` 1."""
    model = build_facility_location(2000 * scale, generator)
    (directory / "a.lp").write_text(model.to_lp())
    (directory / "b.lp").write_text(model.to_lp(generator))
    yield "diff 2,000 nonzeros", "API", measure_warm_call(diff, directory / "a.lp", directory / "b.lp")
    yield "diff 2,000 nonzeros", "shell", measure_process([*OPTFIDELITY, "diff", "a.lp", "b.lp"], directory)


def measure_authoring_commands(directory, scale, generator):
    for case in (
        authoring.write_knapsack_specs,
        authoring.write_transport_spec,
        authoring.write_word_problems,
        authoring.write_model_file,
    ):
        (case_directory := directory / case.__name__).mkdir()
        job, arguments = case(case_directory, scale, generator)
        timing = time_process([*OPTFIDELITY, *arguments], case_directory)
        # `check` may exit with status 1 on random data.
        assert timing.status in (0, 1)
        yield job, "shell", timing.seconds


def measure_suite(directory, scale, generator):
    """Time the collection of 100 specs with six prompts, and their replay with ten, at `scale` 1."""
    write_knapsacks(directory, 100 * scale, generator.random())
    yield (
        "collect 100 specs x 6 prompts",
        "pytest",
        measure_process([*PYTEST, "--llm=gpt-4o", "--prompt=all", "--collect-only"], directory),
    )
    (directory / "prompt_templates").mkdir()
    for index in range(10):
        (directory / f"prompt_templates/p{index}.j2").write_text(f"{{{{ problem }}}} Formulate it in way {index}.")
    api, run = OpenAIServer(), [*PYTEST, "--llm=gpt-4o", *(f"--prompt=p{index}" for index in range(10))]
    api.reply = lambda request: generate_knapsack_answer(len(api.requests))
    with serve_on_loopback(api.create_handler()) as address:
        environment = {"OPENAI_BASE_URL": f"{address}/v1", "OPENAI_API_KEY": KEY}
        for kind, megabytes in measure_peak_memory(run, directory, environment).items():
            yield f"first run of 1,000 tests, {kind}", "MB", megabytes
    shutil.rmtree(directory / "fidelity-report")
    replay = [*run, "--fidelity-replay"]
    yield "replay 1,000 tests, RSS", "MB", measure_peak_memory(replay, directory, environment)["RSS"]
    with (directory / "fidelity-report/results.jsonl").open() as lines:
        assert sum(json.loads(line)["verdict"] is not None for line in lines) == 1000 * scale
    yield "replay 1,000 tests", "pytest", median(time_process(replay, directory, environment).seconds for _ in range(3))
    (directory / "test_empty.py").write_text(EMPTY_TESTS.format(count=1000 * scale))
    yield "1,000 empty tests", "pytest", measure_process([*PYTEST, "test_empty.py"], directory)
    yield (
        "report 1,000 records",
        "shell",
        measure_process([*OPTFIDELITY, "report", "fidelity-report", "--out=again"], directory, run_count=1),
    )


def measure_interfaces(seed):
    """Return the elapsed seconds at scales 1 and 10 for each job and interface, on inputs generated from `seed`."""
    rows = {}
    for group in measure_single_problem, measure_model_files, measure_authoring_commands, measure_suite:
        for scale in 1, 10:
            with tempfile.TemporaryDirectory() as temporary_directory:
                for job, interface, value in group(Path(temporary_directory), scale, Random(seed)):
                    rows.setdefault((job, interface), []).append(value)
    return rows


def print_table(rows):
    print("| job | through | usual | ten times | ratio |\n|---|---|---|---|---|")
    for (job, interface), (small, large) in rows.items():
        cells = [
            f"{n:.0f} MB" if interface == "MB" else f"{n:.2f} s" if n > 0.3 else f"{n * 1000:.1f} ms"
            for n in (small, large)
        ]
        print(f"| {job} | {interface.replace('MB', 'peak memory')} | {' | '.join(cells)} | {large / small:.1f} |")


if __name__ == "__main__":
    print_table(measure_interfaces(int(sys.argv[1]) if sys.argv[1:] else 0))
