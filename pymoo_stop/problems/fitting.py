"""Recurring fits of a model to measurements."""

import math

import numpy as np
lazy from scipy.optimize import brentq
lazy from scipy.special import wrightomega

from pymoo_stop.core.box import Box
from pymoo_stop.problems.recurring import RecurringTask
from pymoo_stop.utils.arrays import Array
from pymoo_stop.utils.jit import jit, jit_inline

DIODE_BOX = Box(([7, -12, 0, 1.5, 1.2], [11, -8, 0.8, 4.5, 2]), 5)
_VOLTAGES = 30
_OBSERVATIONS = 20
_STEPS_BETWEEN = 10
_STEP = 0.05


def compute_diode_current(x: Array, voltage: Array) -> Array:
    """Return the currents (n, voltages) of single-diode models with rows (L, log10 J, R, log10 P, a).

    I = L - J (exp((V + I R) / a) - 1) - (V + I R) / P, solved for I with the Wright omega function.
    """

    light, log_saturation, series, log_parallel, thermal = x.T[:, :, None]
    saturation = 10**log_saturation
    series = np.maximum(series, 1e-6)
    parallel = 10**log_parallel
    gain = 1 + series / parallel
    source = light + saturation
    argument = np.log(series * saturation / (thermal * gain)) + (series * source + voltage) / (thermal * gain)
    return (source - voltage / parallel) / gain - thermal / series * wrightomega(argument)


class DiodeCurve:
    """The currents of a true model at 30 even voltages up to its open-circuit voltage, and the error of others."""

    def __init__(self, truth: Array) -> None:

        open_circuit = brentq(lambda voltage: compute_diode_current(truth[None], np.array(voltage))[0, 0], 0, 200)
        self.voltage = np.linspace(0, open_circuit, _VOLTAGES)
        self.current = compute_diode_current(truth[None], self.voltage)

    def compute_error(self, x: Array) -> Array:
        """Return the root mean square error of the current."""
        return np.sqrt(((compute_diode_current(x, self.voltage) - self.current) ** 2).mean(axis=1))


class Photovoltaic(RecurringTask):
    """Fit the five parameters of a solar module's single-diode model, in changing light and heat."""

    family = "photovoltaic"
    default_dim = 5
    spreads = frozendict({"irradiance": (1000.0, 40.0), "temperature": (25.0, 3.0)})

    def create_model(self, dim: int, shared_rng: np.random.Generator, task_rng: np.random.Generator) -> None:
        self.box = DIODE_BOX
        light, log_saturation, series, log_parallel, thermal = self.box.from_unit(shared_rng.uniform(0.35, 0.65, 5))
        sun = max(self.features["irradiance"], 1) / 1000
        heat = self.features["temperature"] - 25
        truth = [
            light * sun * (1 + 5e-4 * heat),
            log_saturation + 0.07 * heat,
            series * self.draw_hidden_factors(task_rng, 0.03)[0],
            log_parallel - math.log10(sun),
            thermal * (1 + heat / 298),
        ]
        self.optimum = self.box.clip_points(np.array(truth))
        self._curve = DiodeCurve(self.optimum)

    def values(self, x: Array) -> Array:
        return self._curve.compute_error(x)


@jit_inline
def _compute_growth(rates: Array, log_prey: float, log_predators: float) -> tuple[float, float]:
    prey = math.exp(min(log_prey, 20.0))
    predators = math.exp(min(log_predators, 20.0))
    return rates[0] - rates[1] * predators, rates[3] * prey - rates[2]


@jit
def _simulate_populations(x: Array) -> Array:
    """Return both populations (n, observations, 2), by Heun's method on their logarithms, which keeps them positive."""
    out = np.empty((x.shape[0], _OBSERVATIONS, 2))
    for row in range(x.shape[0]):
        prey = math.log(x[row, 4])
        predators = math.log(x[row, 5])
        for time in range(_OBSERVATIONS):
            out[row, time, 0] = math.exp(min(prey, 20.0))
            out[row, time, 1] = math.exp(min(predators, 20.0))
            for _ in range(_STEPS_BETWEEN):
                first = _compute_growth(x[row], prey, predators)
                second = _compute_growth(x[row], prey + _STEP * first[0], predators + _STEP * first[1])
                prey += _STEP * (first[0] + second[0]) / 2
                predators += _STEP * (first[1] + second[1]) / 2
    return out


class LotkaVolterra(RecurringTask):
    """Calibrate four rates and two first populations of a predator and its prey, to counts with 5% of noise."""

    family = "lotka-volterra"
    default_dim = 6
    spreads = frozendict({"food": (1.0, 0.08), "hunting": (1.0, 0.08)})

    def create_model(self, dim: int, shared_rng: np.random.Generator, task_rng: np.random.Generator) -> None:
        self.box = Box(([0.2, 0.1, 0.2, 0.05, 1, 0.5], [2.5, 1.5, 2.5, 1, 10, 5]), 6)
        truth = (
            np.array([1.1, 0.5, 1.0, 0.3, 5, 1.5])
            * shared_rng.uniform(0.85, 1.15, 6)
            * self.draw_hidden_factors(task_rng, 0.02, 6)
        )
        truth[0] *= self.features["food"]
        truth[2] *= self.features["hunting"]
        counts = _simulate_populations(self.box.clip_points(truth)[None])
        self._counts = counts * (1 + 0.05 * task_rng.standard_normal(counts.shape))

    def values(self, x: Array) -> Array:
        return ((_simulate_populations(x) - self._counts) ** 2).mean(axis=(1, 2))
