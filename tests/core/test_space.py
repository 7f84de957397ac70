import numpy as np
import pytest
from helpers import seeds
from hypothesis import given

from pymoo_stop import Kind, Space

MIXED = Space(
    ([-1, 1e-4, 2, 0, 0, 0, 0, 0], [1, 1, 9, 1, 2, 2, 2, 2]),
    8,
    names=list("abcdefgh"),
    kinds=[Kind.REAL, Kind.LOGARITHMIC, Kind.INTEGER, Kind.BINARY, Kind.CHOICE, *[Kind.PERMUTATION] * 3],
    options={4: ["steel", None, 2.5]},
)


@given(seeds)
def test_any_point_of_the_unit_box_is_valid_and_comes_back(seed):
    x = MIXED.from_unit(np.random.default_rng(seed).random((1, 8)))
    values = MIXED.decode(x[0])
    assert list(map(type, values[:4])) == [float, float, int, bool] and values[4] in MIXED.options[4]
    assert sorted(values[5:]) == [0, 1, 2]
    assert (MIXED.encode([values]) == x).all() and MIXED.from_unit(MIXED.to_unit(x)) == pytest.approx(x)


def test_logarithmic_variable_is_even_in_decades():
    assert MIXED.from_unit(np.full(8, 0.25))[1] == pytest.approx(1e-3)


def test_variables_and_options_are_matched_by_name():
    target = Space((0, [1, 9, 1]), 3, names=["e", "c", "new"], kinds=[4, 2, 0], options={0: [2.5, "steel"]})
    x = MIXED.encode([[0, 1, 7, 0, option, 0, 1, 2] for option in MIXED.options[4]])
    assert np.array_equal(target.align_codes(x, MIXED), [[1, 7, np.nan], [np.nan, 7, np.nan], [0, 7, np.nan]], True)
    assert Space((0, 1), 2).match_columns(MIXED).tolist() == [-1, -1]
