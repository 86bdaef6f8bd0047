import pytest

from pytest_optfidelity import SpecError, load_spec, score
from pytest_optfidelity.authoring.spec_checker import check_spec
from pytest_optfidelity.llm.prompt_templates import PromptTemplates
from pytest_optfidelity.solvers.solver import Solver
from tests.support.cases import TESTS

PIPELINES = TESTS.parent / "problem_specs/pipeline_network.yaml"
OUT, IN, ARCS = r"j:(i,j)\in A", r"j:(j,i)\in A", r"$A \subseteq N \times N$"
MATH_ANSWER = rf"""**Sets**
- $N$: stations
- {ARCS}: pipes

**Parameters**
- $c_{{ij}}$: cost per unit pumped into pipe $(i,j)$
- $u_{{ij}}$: capacity of pipe $(i,j)$
- $l_{{ij}}$: fraction lost in pipe $(i,j)$
- $s_i$: supply at station $i$
- $d_i$: demand at station $i$
- $P_i$: pump limit of station $i$

**Decision variables**
- $x_{{ij}}$: amount pumped into pipe $(i,j) \in A$

**Objective**
$$\min \sum_{{(i,j)\in A}} c_{{ij}} x_{{ij}}$$

**Constraints**
$$\sum_{{{OUT}}} x_{{ij}} + d_i \le \sum_{{{IN}}} (1-l_{{ji}}) x_{{ji}} + s_i \quad \forall i \in N$$
$$\sum_{{{OUT}}} x_{{ij}} \le P_i \quad \forall i \in N$$
$$0 \le x_{{ij}} \le u_{{ij}} \quad \forall (i,j) \in A$$
"""
BY_ARC = r"""Variables: $x_a$: water pumped into pipe $a \in A$
$$\min \sum_{a\in A} \text{cost}_a x_a$$
subject to
$$\sum_{a\in\delta^+(i)} x_a + demand_i \le supply_i + \sum_{a\in\delta^-(i)} (1-loss_a) x_a \quad \forall i\in N$$
$$\sum_{a \in \delta^+(i)} x_a \le \text{pump\_limit}_i \quad \forall i\in N$$
$$0 \le x_a \le \text{capacity}_a \quad \forall a \in A$$"""
BY_PAIR = """```python
import gurobipy as gp
def build_model(data):
    N, A = data["N"], data["A"]
    m = gp.Model()
    cost, cap, loss = (dict(zip(A, data[k])) for k in ("cost", "capacity", "loss"))
    x = m.addVars(A, ub=cap, name="x")
    m.setObjective(x.prod(cost))
    for p, i in enumerate(N):
        arriving = gp.quicksum((1 - loss[a]) * x[a] for a in A if a[1] == i)
        m.addConstr(x.sum(i, "*") + data["demand"][p] <= data["supply"][p] + arriving)
        m.addConstr(x.sum(i, "*") <= data["pump_limit"][p])
    return m
```"""
BY_POSITION = """```python
import pulp
def build_model(data):
    A = data["A"]
    m = pulp.LpProblem("pipes", pulp.LpMinimize)
    f = [pulp.LpVariable(f"f_{k}", 0, data["capacity"][k]) for k in range(len(A))]
    m += pulp.lpSum(c * v for c, v in zip(data["cost"], f))
    for p, i in enumerate(data["N"]):
        out = pulp.lpSum(f[k] for k, a in enumerate(A) if a[0] == i)
        arriving = pulp.lpSum((1 - data["loss"][k]) * f[k] for k, a in enumerate(A) if a[1] == i)
        m += out + data["demand"][p] <= data["supply"][p] + arriving
        m += out <= data["pump_limit"][p]
    return m
```"""
ROUTES = """\
description: Ship on the routes that exist. Far markets take at most 5 on a route.
sets:
  P: plants
  M: markets
  R[P,M]: routes that exist
  F[M]: far markets
parameters:
  cost[R]: cost of a unit on the route
  demand[M]: units needed
  far_limit[F]: most units on one route to the far market
variables:
  x[R]: {domain: continuous, about: units shipped on the route}
minimize: sum(cost[r] * x[r] for r in R)
constraints:
  demand: sum(x[p,m] for p in P) >= demand[m] for m in M
  far: x[p,m] <= far_limit[m] for (p,m) in R if m in F
  nonnegative: x[p,m] >= 0 for (p,m) in R
instances:
  - optimum: 41
    data:
      P: [Ash, Elm]
      M: [East, West, North]
      R: [[Ash, East], [Ash, West], [Elm, West], [Elm, North]]
      F: [West]
      cost: [1, 2, 3, 4]
      demand: [6, 8, 4]
      far_limit: [5]
random:
  count: 2
  data:
    P: 3
    M: 4
    R: {density: 0.7}
    F: [1, 4]
    cost: {between: [1, 9]}
    demand: {between: [4, 9]}
    far_limit: {between: [3, 6]}
"""
LISTED, COSTS = "[[Ash, East], [Ash, West], [Elm, West], [Elm, North]]", "[1, 2, 3, 4]"


@pytest.fixture(scope="module")
def pipeline_spec():
    return load_spec(PIPELINES)


def apply_replacements(text, changes):
    for old, new in changes.items():
        assert old in text
        text = text.replace(old, new)
    return text


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {OUT: r"(i,j)\in A", IN: r"(j,i)\in A"},
        {OUT: r"j\in N:(i,j)\in A", IN: r"j \in N \mid (j,i)\in A"},
        {OUT: r"j\in N", IN: r"j\in N"},
        {OUT: "j", IN: "j", r"\sum_{(i,j)\in A}": r"\sum_i \sum_j", r"\forall (i,j) \in A": r"\forall i, j"},
        {OUT: r"j\in \delta^+(i)", IN: r"j\in \delta^-(i)"},
        {OUT: r"(i,j)\in \delta^+(i)", IN: r"(j,i)\in \delta^-(i)"},
        {r"\in A": r"\in E", "$A ": "$E "},
        {ARCS: r"$A = \{(Dam, Mill), (Dam, Town), (Well, Mill), (Well, Town), (Mill, Town), (Town, Mill)\}$"},
        {MATH_ANSWER: BY_ARC},
        {MATH_ANSWER: BY_PAIR},
        {MATH_ANSWER: BY_POSITION},
    ],
)
def test_correct_arc_answers_are_equivalent_on_all_instances(pipeline_spec, changes):
    result = score(pipeline_spec, apply_replacements(MATH_ANSWER, changes))
    assert (result.verdict, result.instances_judged, result.findings) == ("equivalent", 3, ())


@pytest.mark.parametrize(
    ("text", "changes", "family"),
    [
        (MATH_ANSWER, {"(1-l_{ji}) ": ""}, "balance"),
        (MATH_ANSWER, {r" \le u_{ij}": ""}, "capacity"),
        (MATH_ANSWER, {rf"{OUT}}} x_{{ij}} \le P": rf"{IN}}} x_{{ji}} \le P"}, "pump"),
        (BY_ARC, {r"a \in \delta^+": r"a \in \delta^-"}, "pump"),
        (BY_PAIR, {"(1 - loss[a]) * ": ""}, "balance"),
        (BY_POSITION, {"out <= data": "out <= 2 * data"}, "pump"),
    ],
)
def test_faulty_arc_answers_report_family(pipeline_spec, text, changes, family):
    result = score(pipeline_spec, apply_replacements(text, changes))
    assert result.verdict == "different"
    assert {finding.component for finding in result.findings} - {None} == {family}


def test_prompt_lists_sparse_set_members(pipeline_spec, tmp_path):
    context = {"name": "", "title": "", "description": "", "problem": pipeline_spec.problem}
    maths, code = (
        PromptTemplates(tmp_path).render_question(prompt, **context).stages[0] for prompt in ("basic", "code")
    )
    assert "- A = {(Dam, Mill), (Dam, Town), (Well, Mill)," in maths
    assert "- cost = [2, 7, 3, 9, 1, 4] (in the order of the members of A)\n" in maths
    assert "'A': [('Dam', 'Mill'), ('Dam', 'Town')," in code


@pytest.mark.parametrize(
    ("changes", "table"),
    [
        ({LISTED: "{Ash: [East, West], Elm: [West, North]}"}, ""),
        ({COSTS: "{Elm: {North: 4, default: 3}, Ash: {East: 1}, default: 2}"}, ""),
        ({LISTED: "r.csv", COSTS: "r.csv"}, "from,to,cost\nAsh,East,1\nAsh,West,2\nElm,West,3\nElm,North,4\n"),
        ({LISTED: "r.csv", COSTS: "r.csv"}, ",East,West,North\nAsh,1,2,\nElm,-,3,4\n"),
    ],
)
def test_sparse_set_loads_from_each_data_format(load_text, changes, table):
    problem = load_text(apply_replacements(ROUTES, changes), r=table).problem
    data = problem.serialize_instance(problem.visible_instance)
    assert dict(zip(data["R"], data["cost"], strict=True)) == {
        ("Ash", "East"): 1,
        ("Ash", "West"): 2,
        ("Elm", "West"): 3,
        ("Elm", "North"): 4,
    }


@pytest.mark.parametrize(("far", "verdict"), [("F", "equivalent"), ("M", "unreadable")])
def test_answer_quantifies_over_subset(load_text, far, verdict):
    answer = rf"""Let $F \subseteq M$ be the far markets.
Variables: $x_{{ij}} \ge 0$: units shipped on route $(i,j) \in R$
$$\min \sum_{{(i,j) \in R}} cost_{{ij}} x_{{ij}}$$
subject to
$$\sum_{{i: (i,j) \in R}} x_{{ij}} \ge demand_j \quad \forall j \in M$$
$$x_{{ij}} \le far\_limit_j \quad \forall i \in P, j \in {far}$$"""
    assert score(load_text(ROUTES), answer).verdict == verdict


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"[Elm, North]]": "[North, Elm]]"}, "`North` is not a member of `P`"),
        ({"[Elm, North]]": "[Elm, West]]"}, "`R` contains a duplicate member"),
        ({"[Elm, North]]": "Elm]"}, r"each member of `R` must be a list of 2 labels: \[P, M\]"),
        ({COSTS: "{Ash: {North: 1}, default: 2}"}, "`Ash, North` is not a member of `R`"),
        ({COSTS: "{Ash: {East: 1, West: 2}}"}, "missing value of `cost` for `Elm, West`"),
        ({"F[M]": "F[R]"}, "`R` is sparse"),
    ],
)
def test_invalid_sparse_data_reports_cause(load_text, changes, cause):
    with pytest.raises(SpecError, match=cause):
        load_text(apply_replacements(ROUTES, changes))


@pytest.mark.parametrize(("mark", "faults"), [("", [("indices", ("toll",))]), ("symmetric: toll", [])])
def test_check_reports_symmetric_arc_values(load_text, mark, faults):
    spec = load_text(f"""
        description: Leave the first town.
        sets: {{N: towns, "A[N,N]": roads}}
        parameters: {{"toll[A]": toll of the road}}
        {mark}
        variables: {{"x[A]": {{domain: binary, about: the road is taken}}}}
        minimize: sum(toll[i,j] * x[i,j] for (i,j) in A)
        constraints: {{leave: "sum(x[1,j] for j in N) >= 1"}}
        instances: [{{data: {{N: 3, A: [[1, 2], [2, 1], [1, 3], [3, 1]], toll: [4, 4, 6, 6]}}}}]
        """)
    assert [(fault.kind, fault.names) for fault in check_spec(spec.path, Solver()).faults] == faults


def test_grounding_steps_are_linear_in_arc_count(load_text):
    arcs = [[node, (node + step) % 1500 + 1] for node in range(1, 1501) for step in (0, 6)]
    spec = load_text(f"""
        description: Leave every town.
        sets: {{N: towns, "A[N,N]": roads}}
        variables: {{"x[A]": {{domain: continuous}}}}
        maximize: sum(x[i,j] for (i,j) in A)
        constraints: {{leave: "sum(x[i,j] for (i,j) in A) <= 1 for i in N"}}
        instances: [{{data: {{N: 1500, A: {arcs}}}}}]
        """)
    assert spec.references[0].optimum == pytest.approx(1500)


@pytest.mark.parametrize(
    ("plus", "minus", "verdict"),
    [
        ("pipes that start at $i$", "pipes that end at $i$", "equivalent"),
        ("pipes that end at $i$", "pipes that start at $i$", "different"),
        ("pipes that feed $i$", "pipes that drain $i$", "undecided"),
    ],
)
def test_delta_definition_overrides_convention(plus, minus, verdict):
    defined = f"Sets:\n- $\\delta^+(i)$: {plus}\n- $\\delta^-(i)$: {minus}\n\n{BY_ARC}"
    assert score(load_spec(PIPELINES), defined).verdict == verdict
