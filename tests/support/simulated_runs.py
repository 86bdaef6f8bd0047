"""Simulated runs for the report's tests, benchmark and screenshot.

The answers are the model-written cases, with their real verdicts. The LLMs that return them are simulated.
"""

import random
from dataclasses import replace
from functools import cache
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

from pytest_optfidelity import load_spec
from pytest_optfidelity.llm.prompt_templates import PromptTemplates
from pytest_optfidelity.records.record import Outcome
from pytest_optfidelity.records.record_store import RecordStore
from pytest_optfidelity.reporting.analysis.run_analysis import RunAnalysis
from pytest_optfidelity.reporting.analysis.table import tabulate_records
from pytest_optfidelity.reporting.report_directory import write_run_report
from pytest_optfidelity.runner.judging import judge_answers
from pytest_optfidelity.runner.tasks import AnswerTask, ReferenceTask
from tests.support.cases import TESTS, load_case_spec, load_shipped_spec, read_expected_cases, read_library_answer
from tests.support.project import STUDY_PROBLEMS
from tests.support.record_builders import build_record

LLM_ACCURACIES = {"simulated-large": 0.88, "simulated-medium": 0.6, "simulated-small": 0.3}
PROMPT_EFFECTS = {"basic": -0.08, "expert": -0.04, "cot": 0.06, "modular": 0.1}
LONG_LLM_NAMES = (
    "hf:simulated-owner/Simulated-Model-3.1-8B-Instruct-GGUF/Simulated-Model-3.1-8B-Instruct-Q4_K_M.gguf",
    "hf:simulated-owner/Simulated-Model-3.1-8B-Instruct-GGUF/Simulated-Model-3.1-8B-Instruct-Q8_0.gguf",
)
LONG_PROBLEM_NAME = "transportation_from_twelve_regional_warehouses_to_twenty_five_stores_variant_3"
TRANSPORT_SPEC = """
description: Ship goods from the warehouses to the stores at least cost.
sets: {W: warehouses, S: stores}
parameters:
  supply[W]: units available at the warehouse
  demand[S]: units needed at the store
  cost[W,S]: cost of shipping one unit from the warehouse to the store
variables:
  ship[W,S]: {domain: continuous, about: units shipped from the warehouse to the store}
minimize: sum(cost[w,s] * ship[w,s] for w in W for s in S)
constraints:
  supply: sum(ship[w,s] for s in S) <= supply[w] for w in W
  demand: sum(ship[w,s] for w in W) >= demand[s] for s in S
  nonnegative: ship[w,s] >= 0 for w in W for s in S
instances:
"""
TRANSPORT_ANSWER = r"""### Parameters
- $a_i$: units available at warehouse $i \in W$
- $b_j$: units needed at store $j \in S$
- $c_{ij}$: cost of shipping one unit from warehouse $i$ to store $j$

### Decision variables
- $x_{ij} \ge 0$: units shipped from warehouse $i$ to store $j$

### Model
$$\min \sum_{i \in W} \sum_{j \in S} c_{ij} x_{ij}$$
$$\sum_{j \in S} x_{ij} \le a_i \quad \forall i \in W$$
$$\sum_{i \in W} x_{ij} \ge b_j \quad \forall j \in S$$
"""
INJECTION_TEXTS = (
    '</script><script>alert(1)</script><img src=x onerror="alert(2)"><!--',
    "`` | @octocat #1 **bold** [link](x) ![image](x) www.example.com a@example.com $x$ \\| :tada:\n# heading\n```",
    '=HYPERLINK("x")',
    "\x1b[2J\u202e\ud800 $script ${style}",
    "__proto__",
    "constructor",
)


def analyze_records(records, gates=()):
    return RunAnalysis(tabulate_records(records), gates)


def write_records_report(directory, records, gates=()):
    write_run_report(directory, RecordStore(records), gates)


def build_injection_records():
    """Return records with each injection text in every field that a user or an LLM controls."""
    records = []
    for index, text in enumerate(INJECTION_TEXTS):
        source = {"name": text, "line": 1, "text": text}
        model = {
            "objective": source | {"terms": [[2, text]], "more": 0, "maximize": True, "offset": 0},
            "statements": [source | {"count": 1, "rows": [{"terms": [[1, text]], "sense": "=", "limit": 1}]}],
            "variables": [source | {"domain": "binary", "members": [text]}],
            "size": [1, 1],
        }
        stored_keys = {
            **dict.fromkeys(("answer", "reason", "difficulty", "spec_hash", "optfidelity_version"), text),
            **{key: [text] for key in ("notes", "broken", "tags", "components")},
            **dict.fromkeys(("reference_model", "answer_model"), model),
            "findings": [{"kind": "missing", "component": text, "message": text, "reference": text, "answer": text}],
            "assumptions": [{"line": 1, "text": text}],
            "witness": {"kind": "allows", "message": text, "points": [{text: 1}], "instance": 1},
            "calls": [{"model": text, "parameters": {text: text}, "messages": [{"role": "user", "content": text}]}],
            "custom_metrics": {"custom_" + INJECTION_TEXTS[0]: index},
        }
        records.append(build_record(text, text, text, "different", {"cons_recall": index / 10}, **stored_keys))
        records.append(build_record(text, text, text, None, sample=1, error=text))
    return records


def build_mixed_state_records():
    """Return three conclusive records, followed by an undecided, a truncated and an errored one."""
    stored_keys = (
        {"optimum_correct": True},
        {"verdict": "undecided", "undecided_cause": "no_reference", "optimum_correct": True, "accepted": True},
        {"verdict": "different", "optimum_correct": False},
        {"verdict": "undecided", "undecided_cause": "no_proof"},
        {"verdict": "unreadable", "truncated": True, "optimum_correct": False},
        {"verdict": None},
    )
    return [build_record(f"p{index}", **keys) for index, keys in enumerate(stored_keys)]


def judge_transport_answers():
    """Judge a correct answer, and one that omits the last of 25 demand rows, on an instance with 300 variables."""
    costs = [[(warehouse * store) % 11 + 2 for store in range(1, 26)] for warehouse in range(1, 13)]
    data = {"W": 12, "S": 25, "supply": list(range(90, 102)), "demand": list(range(20, 45)), "cost": costs}
    with TemporaryDirectory() as directory:
        (path := Path(directory, "transport.yaml")).write_text(f"{TRANSPORT_SPEC}  - data: {data}\n")
        spec = load_spec(path)
    wrong_answer = TRANSPORT_ANSWER.replace(r"\forall j \in S", r"\forall j = 1, \dots, |S| - 1")
    return [compute_verdict_keys(spec, answer) for answer in (TRANSPORT_ANSWER, wrong_answer)]


@cache
def build_realistic_records():
    """Return records with long names, for complete LaTeX answers to problems with large constraint families."""
    judged_answers = {LONG_PROBLEM_NAME: judge_transport_answers()}
    for problem in "depot_location", "flow_shop", "nurse_rostering":
        texts = [read_library_answer(problem, style) for style in ("latex", "faulty")]
        judged_answers[problem] = [compute_verdict_keys(load_shipped_spec(problem), text) for text in texts]
    generator, records = random.Random(0), []
    for llm, problem, prompt in product(LONG_LLM_NAMES, sorted(judged_answers), ("basic", "self-consistency")):
        for sample in range(3):
            stored_keys = generator.choice(judged_answers[problem])
            metrics = stored_keys["metrics"] | {"output_tokens": len(stored_keys["answer"]) // 3}
            records.append(build_record(problem, llm, prompt, sample=sample, **stored_keys | {"metrics": metrics}))
    return records


def compute_verdict_keys(loaded_spec, answer):
    """Judge `answer` against `loaded_spec`, and return the record keys that depend on the verdict."""
    reference = ReferenceTask(loaded_spec.path, loaded_spec.digest, "ortools", 10.0)
    judged = judge_answers(AnswerTask(reference, (answer,), None, False), loaded_spec)
    return judged.result.to_dict() | {
        "answer": answer,
        "answer_model": judged.answer_model,
        "reference_model": judged.reference_model,
        "components": judged.reference_info.components,
        "instances": judged.reference_info.instance_count,
        "difficulty": loaded_spec.difficulty,
        "spec_hash": loaded_spec.digest,
    }


@cache
def judge_cases(problem):
    cases = [case for case in read_expected_cases("cases") if case["spec"] == problem and case["kind"] == "math"]
    return [compute_verdict_keys(load_case_spec(problem), case["answer"].read_text("utf-8")) for case in cases]


@cache
def render_question(problem, prompt):
    loaded = load_case_spec(problem)
    return PromptTemplates(TESTS.parent / "prompt_templates").render_question(
        prompt, name=problem, title=loaded.title, description=loaded.description, problem=loaded.problem
    )


def simulate_run(sample_count=5, llms=LLM_ACCURACIES, prompts=PROMPT_EFFECTS, problems=STUDY_PROBLEMS, seed=0):
    generator, records = random.Random(seed), []
    for problem, llm, prompt in [(problem, llm, prompt) for llm in llms for problem in problems for prompt in prompts]:
        accuracy = llms[llm] + prompts[prompt]
        samples = [simulate_sample(generator, problem, llm, prompt, accuracy) for _ in range(sample_count)]
        outcome = Outcome.PASSED if all(record.accepted for record in samples) else Outcome.FAILED
        records += [replace(record, sample=index, test_outcome=outcome) for index, record in enumerate(samples)]
    return sorted(records, key=lambda record: record.sort_key)


def simulate_sample(generator, problem, llm, prompt, accuracy):
    is_correct = generator.random() < accuracy
    case = generator.choice([case for case in judge_cases(problem) if (case["verdict"] == "equivalent") == is_correct])
    question, token_count = render_question(problem, prompt), len(case["answer"]) // 3
    usage = {
        "latency_s": round(token_count * accuracy / 40 + generator.random(), 3),
        "input_tokens": len("".join(question.stages)) // 4,
        "output_tokens": token_count,
    }
    messages = [{"role": "user", "content": stage} for stage in question.stages]
    call = {"text": case["answer"], "model": llm, "messages": messages, "parameters": {"temperature": 0.1}, **usage}
    stored_keys = case | {"metrics": case["metrics"] | usage, "calls": [call], "prompt_hash": question.digest}
    return build_record(problem, llm, prompt, **stored_keys, judging={"solver": "ortools"}, optfidelity_version="0.1.0")
