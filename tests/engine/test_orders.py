import numpy as np
from helpers import seeds
from hypothesis import given, strategies as st

from pymoo_stop.engine.orders import compute_value_order


@given(seeds, st.integers(1, 40), st.integers(0, 40))
def test_value_order_equals_a_stable_sort(seed, sorted_count, offspring_count):
    f = np.random.default_rng(seed).choice([-np.inf, *range(12), np.inf], (3, sorted_count + offspring_count))
    assert np.array_equal(compute_value_order(f, 0), f.argsort(axis=1, kind="stable"))
    f[:, :sorted_count].sort(axis=1)
    expected = f.argsort(axis=1, kind="stable")[:, :sorted_count]
    assert np.array_equal(compute_value_order(f, sorted_count)[:, :sorted_count], expected)
