"""Tests answers whose variables do not map one-to-one to the decisions, or that use other auxiliary variables."""

import pytest

from pytest_optfidelity import score
from tests.support.cases import load_shipped_spec, read_library_answer

TIERS = ("xA, xB, xC ≥ 0: total tonnes ordered from Arden, ", "xB, xC ≥ 0: tonnes ordered from ")
WITHOUT_TOTAL = TIERS, ("- Arden split: xA = a1 + a2\n", ""), ("xA + xB", "a1 + a2 + xB")
WITHOUT_WORDS = ("tonnes from Arden at", "tonnes at"), ("if Arden's", "if the")
BY_VAN = (
    ("- x_ij ∈ {0,1}: 1 if a van", "- x_ijk ∈ {0,1}, k = 1, …, K: 1 if van k"),
    ("c_ij x_ij", "sum_{k=1}^K c_ij x_ijk"),
    ("} x_ij = 1", "} sum_{k=1}^K x_ijk = 1"),
    ("sum_{j∈N: j≠i} x_ji = 1  ∀ i ∈ C", "sum_{j≠i} x_jik = sum_{j≠i} x_ijk  ∀ i ∈ N, k = 1, …, K"),
    ("sum_{j∈C} x_{1j} = sum_{j∈C} x_{j1} ≤ K", "sum_{j∈C} x_{1jk} ≤ 1  ∀ k = 1, …, K"),
    ("Q x_ij", "Q sum_{k=1}^K x_ijk"),
)


def score_modified_answer(name, *changes):
    return score(load_shipped_spec(name), read_library_answer(name, "plain", *changes))


@pytest.mark.parametrize("words", [(), WITHOUT_WORDS])
@pytest.mark.parametrize(("faults", "verdict"), [((), "equivalent"), ([("30 zA ≤ a1", "0 ≤ a1")], "different")])
def test_split_decision_maps_to_sum_of_parts(words, faults, verdict):
    assert score_modified_answer("resin_purchase", *WITHOUT_TOTAL, *words, *faults).verdict == verdict


def test_variable_with_extra_index_is_aggregated():
    assert score_modified_answer("van_routing", *BY_VAN).verdict == "equivalent"


def test_similar_description_does_not_force_mapping():
    changes = (
        ("- y_t ∈", "- usable_t: litres in stock at the start of the week\n- y_t ∈"),
        ("litres in stock at the end of week t (before decay)", "closing stock"),
        ("s_1 = I0 + x_1 − d_1", "usable_1 = I0; s_t = usable_t + x_t − d_t for all t in T"),
        ("s_t = α s_{t−1} + x_t − d_t", "usable_t = α s_{t−1}"),
    )
    assert score_modified_answer("perishable_lot_sizing", *changes).verdict == "equivalent"


def test_shared_description_does_not_determine_index_mapping():
    text = """x_1, ..., x_6 in {0,1}: 1 if the library, playground, gym, park, bridge, market is funded
    max 79x_1 + 78x_2 + 65x_3 + 44x_4 + 61x_5 + 42x_6
    s.t. 40x_1 + 20x_2 + 45x_3 + 60x_4 + 50x_5 + 30x_6 - 15 x_4 x_5 <= 150
    x_2 + x_3 <= 1; x_6 <= x_5; x_1 + x_2 <= 1 + x_4"""
    assert score(load_shipped_spec("town_projects"), text).verdict == "equivalent"


@pytest.mark.parametrize(
    ("change", "verdict"),
    [
        (("M(1 − x_i1)", "2M(1 − x_i1)"), "equivalent"),
        (("t_i + r_ij −", "t_i −"), "different"),
        (("t_1 = 0", "t_1 = 12"), "different"),
    ],
)
def test_binary_decisions_with_other_auxiliaries_are_proved(change, verdict):
    result = score(load_shipped_spec("courier_tour"), read_library_answer("courier_tour", "plain", change))
    assert (result.verdict, result.proved) == (verdict, True)
