import numpy as np
import pytest
from scipy import integrate

import pymoo_stop as stop
from pymoo_stop.catalog.recurring import FAMILIES
from pymoo_stop.problems import fitting


def test_diode_current_solves_the_implicit_equation():
    x, voltage = np.array([[9, -10, 0.3, 2.5, 1.6]]), np.linspace(0, 40, 9)
    current = fitting.compute_diode_current(x, voltage)[0]
    inner = voltage + 0.3 * current
    assert current == pytest.approx(9 - 1e-10 * np.expm1(inner / 1.6) - inner / 10**2.5)


def test_populations_follow_lotka_and_volterra():
    def compute_growth(time, y):
        return y[0] * (1.1 - 0.5 * y[1]), y[1] * (0.3 * y[0] - 1.0)

    expected = integrate.solve_ivp(compute_growth, (0, 10), (5, 1.5), t_eval=np.arange(20) / 2, rtol=1e-9).y.T
    assert fitting._simulate_populations(np.array([[1.1, 0.5, 1.0, 0.3, 5, 1.5]]))[0] == pytest.approx(
        expected, rel=0.01
    )


def test_pressure_vessel_has_its_published_optimum():
    task = stop.get_instance("pressure-vessel").target
    task.features = {"pressure": 1.0, "volume": 1.0}
    values = task.evaluate(np.array([[0.7781686, 0.3846492, 40.3196187, 200]]))
    assert values.f[0] == pytest.approx(5885.33, abs=0.01) and np.abs(values.constraints).max() < 1e-6


@pytest.mark.parametrize("family", FAMILIES)
def test_family_drifts_has_features_and_can_be_saved(family, tmp_path):
    near, far = (stop.get_instance(f"{family}@drift={drift}", k=3, source_budget=100) for drift in (0.1, 1))
    spreads = [
        np.std([list(task.features.values()) for task in task_values.sources], axis=0) for task_values in (near, far)
    ]
    assert spreads[1] == pytest.approx(10 * spreads[0])
    stop.save_instance(far, tmp_path)
    loaded = stop.get_instance(tmp_path)
    assert loaded.target.features == far.target.features
    assert [run.features for run in loaded.knowledge_base] == [task.features for task in far.sources]
