"""Measures the time to write a report and to open its page.

    python -m benchmarks.report_speed [--keep DIR]

The records are the test cases' judged answers, given by simulated LLMs. The page is timed if Chromium is on PATH.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from pytest_optfidelity.records.results_file import RESULTS_FILE, write_results
from tests.support.browser import CHROMIUM, launch_chromium
from tests.support.simulated_runs import build_realistic_records, simulate_run

REPEAT_COUNT = 5
# Runs in a new process, after importing the modules that a run has loaded when it writes its report.
WRITE_SCRIPT = """
import sys, time, pathlib, numpy, pytest
from pytest_optfidelity.records.record_store import RecordStore
from pytest_optfidelity.records.results_file import read_results
directory = pathlib.Path(sys.argv[1])
store = RecordStore(read_results(directory))
start = time.perf_counter()
from pytest_optfidelity.reporting.report_directory import write_run_report
write_run_report(directory, store)
print(time.perf_counter() - start)
"""
COMMAND = "import sys; from pytest_optfidelity.cli import main; sys.exit(main())"


def replicate_problems(records, copy_count):
    """Return `copy_count` copies of `records`, each under new problem names."""
    return [replace(record, problem=f"{record.problem}_{copy}") for copy in range(copy_count) for record in records]


def build_runs():
    knapsacks = simulate_run(240, {"simulated": 0.6}, {"basic": 0}, ["knapsack"])
    accuracies = {f"simulated-{index}": index / 6 for index in range(1, 6)}
    return {
        "240 problems x 1": [replace(record, problem=f"knapsack_{record.sample}", sample=0) for record in knapsacks],
        "100 problems x 100": replicate_problems(simulate_run(llms=accuracies), 25),
        "large models": replicate_problems(build_realistic_records(), 209),
        "10,000 problems x 1": replicate_problems(simulate_run(1, {"simulated": 0.6}, {"basic": 0}), 2500),
    }


def run_python(*arguments):
    return subprocess.run([sys.executable, "-c", *map(str, arguments)], check=True, capture_output=True).stdout


def measure_seconds(action, *arguments):
    start = time.perf_counter()
    action(*arguments)
    return time.perf_counter() - start


def measure_page(browser, directory):
    """Return the seconds that `browser` takes to load and filter the page in `directory`, and to open an answer."""
    page = browser.new_page()

    def filter_table():
        page.goto((directory / "report.html").as_uri(), wait_until="commit")
        page.locator("#answers select[aria-label='All verdicts']").select_option("different")
        page.locator("#answers .badge.different").first.wait_for()

    def open_answer():
        page.locator("#answers td a").first.click()
        page.locator("dialog math").first.wait_for()

    times = measure_seconds(filter_table), measure_seconds(open_answer)
    page.context.close()
    return times


def measure_report(name, records, directory):
    write_results(directory / RESULTS_FILE, records)
    write_seconds = statistics.median(float(run_python(WRITE_SCRIPT, directory)) for _ in range(REPEAT_COUNT))
    command = statistics.median(
        measure_seconds(run_python, COMMAND, "report", directory, "--out", directory / "again") for _ in range(3)
    )
    results, page = ((directory / file).stat().st_size / 1e6 for file in (RESULTS_FILE, "report.html"))
    print(f"{name}: {len(records):,} records, {results:.1f} MB of results, {page:.1f} MB of page")
    print(f"  in a run, with imports {write_seconds:.3f} s; the whole `optfidelity report` {command:.2f} s")
    if CHROMIUM:
        with launch_chromium() as browser:
            times = [measure_page(browser, directory) for _ in range(REPEAT_COUNT)]
        print(
            "  page opened and filtered {:.2f} s; an answer opened {:.2f} s".format(
                *map(statistics.median, zip(*times, strict=True))
            )
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path, metavar="DIR", help="leave the reports here")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary_directory:
        for index, (name, records) in enumerate(build_runs().items()):
            measure_report(name, records, (options.keep or Path(temporary_directory)) / str(index))


if __name__ == "__main__":
    main()
