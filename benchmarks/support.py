"""Helpers for the benchmarks of whole runs: generated knapsack specs, their answers, and a process timer."""

import os
import random
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil
import yaml

REPOSITORY = Path(__file__).parents[1]
# Exclude the import time of other installed pytest plugins.
PYTEST = [sys.executable, "-m", "pytest", "-q", "-p", "no:anyio"]
OPTFIDELITY = [str(Path(sys.executable).with_name("optfidelity"))]


class Timing(NamedTuple):
    seconds: float
    status: int


def time_process(command, directory, environment=None):
    start = time.perf_counter()
    process = subprocess.run(
        command, cwd=directory, env=os.environ | (environment or {}), stdout=subprocess.DEVNULL, check=False
    )
    return Timing(time.perf_counter() - start, process.returncode)


def measure_peak_memory(command, directory, environment):
    """Return the peak RSS and PSS, in MB, summed over `command` and its descendants. PSS counts shared pages once."""
    peaks = {"RSS": 0, "PSS": 0}
    with psutil.Popen(command, cwd=directory, env=os.environ | environment, stdout=subprocess.DEVNULL) as child:
        while child.poll() is None:
            with suppress(psutil.Error):
                usages = [process.memory_full_info() for process in (child, *child.children(recursive=True))]
                for kind, peak in peaks.items():
                    peaks[kind] = max(peak, sum(getattr(usage, kind.lower()) for usage in usages) / 2**20)
            time.sleep(0.1)
    return peaks


def write_knapsacks(directory, count, seed, scale=1):
    """Write `count` copies of the shipped knapsack, each with four randomly generated instances."""
    generator, spec = random.Random(seed), yaml.safe_load((REPOSITORY / "problem_specs/knapsack.yaml").read_text())
    (directory / "problem_specs").mkdir(parents=True)
    (directory / "pyproject.toml").write_text("[tool.pytest.ini_options]\n")
    for index in range(count):
        instances = []
        for size in (3 * scale, 5 * scale, 4 * scale, 7 * scale):
            values, weights = (generator.sample(range(5, 100 * scale), size) for _ in range(2))
            data = {"I": size, "value": values, "weight": weights, "capacity": max(sum(weights) // 2, max(weights))}
            instances.append({"data": data})
        copy = spec | {"title": f"k{index}", "instances": instances}
        text = yaml.dump(copy, Dumper=yaml.CSafeDumper, default_flow_style=None, sort_keys=False)
        (directory / f"problem_specs/k{index}.yaml").write_text(text)


def generate_knapsack_answer(index):
    """Return a distinct answer for each `index`. Every fifth answer is incorrect."""
    generator = random.Random(index)
    x, v, w, i = generator.choice("xyzu"), generator.choice("vpb"), generator.choice("wa"), generator.choice("ijk")
    domain = f"0 \\le {x}_{i} \\le 1" if index % 5 == 0 else f"{x}_{i} \\in \\{{0, 1\\}}"
    return f"""Here is formulation {index}.

### Parameters
- ${v}_{i}$: the value of item ${i} \\in I$
- ${w}_{i}$: the weight of item ${i} \\in I$
- $C$: the capacity of the knapsack

### Decision variables
- ${x}_{i}$: how much of item ${i}$ is packed

### Objective
$$\\max \\sum_{{{i} \\in I}} {v}_{i} {x}_{i}$$

### Constraints
$$\\sum_{{{i} \\in I}} {w}_{i} {x}_{i} \\le C$$
$${domain} \\quad \\forall {i} \\in I$$
"""
