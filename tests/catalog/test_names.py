import pytest
from hypothesis import given, settings, strategies as st

import pymoo_stop as stop

TABLE_III = """Sphere-Ta-h1-50 Ellipsoid-Te-h2-25 Schwefel-Ta-h2-30 Quartic-Te-h1-50 Ackley-Ta-m1-25 Rastrigin-Te-m2-50
Griewank-Ta-m3-25 Levy-Te-m4-30 Sphere-Ta-l1-25 Rastrigin-Te-l2-30 Ackley-Ta-l2-50 Ellipsoid-Te-l1-50"""
PARTS = "stop5 Ackley bent cigar arm zdt1 Ta Te m1 hh2 25 0 -1 99999999999 - - - _ @ @k= @xi= @dim= nan 1e400 .mat / \0"


def test_suite_is_table_iii():
    assert [stop.get_instance(f"stop{i}", k=1).name for i in range(1, 13)] == [f"{n}-1" for n in TABLE_III.split()]


@pytest.mark.parametrize("name", ["STOP 5", "stop_5", "Ackley-Ta-m1-25-100", "ackley_ta_hm1_d25_k100", "stop5@seed=0"])
def test_spellings_give_the_same_instance(name):
    assert (stop.get_instance(name).similarities == stop.get_instance("stop5").similarities).all()


def test_other_names_go_to_pymoo():
    assert type(stop.get_problem("zdt1", n_var=7)).__name__ == "ZDT1"
    assert stop.get_problem("zdt1", n_var=7).n_var == 7


def test_existing_problems_have_the_other_six_functions_as_sources():
    instance = stop.get_instance("existing-ackley", k=12)
    assert len({task.name for task in instance.sources} - {"ackley"}) == 6
    assert sorted(set(instance.similarities.round(3))) == [0.579, 0.99, 1]


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("stpo5", {}, "Did you mean stop5"),
        ("Akley-Ta-m1-25-100", {}, "Did you mean ackley"),
        ("Ackley-Tx-m1-25-100", {}, "scenario"),
        ("Ackley-Ta-m1-0-100", {}, "dim must be"),
        ("Ackley-Ta-m1-25-100", {"k": 5}, "says k = 100"),
        ("stop5", {"xi": 2}, "no option 'xi'. Valid: "),
        ("missing.mat", {}, "not a .mat file"),
        (5, {}, "must be a name"),
    ],
)
def test_bad_names_are_explained(name, options, message):
    with pytest.raises(stop.InputError, match=message):
        stop.get_problem(name, **options)


@settings(max_examples=300)
@given(st.one_of(st.text(max_size=30), st.lists(st.sampled_from(PARTS.split(" ")), max_size=9).map("".join)))
def test_any_text_gives_a_problem_or_our_error(name):
    try:
        assert stop.get_problem(name).n_var > 0
    except stop.InputError as error:
        assert len(str(error)) > 20
