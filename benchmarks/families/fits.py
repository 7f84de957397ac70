"""Least-squares fits to new data. Three use models from NIST's nonlinear regression collection."""

from functools import partial

import numpy as np

from benchmarks.families.base import Draws, Family, Model


def create_fit(predict, nominal, draws: Draws, *, spread: float = 0.05, noise: float = 0.003) -> Model:
    """Fit `predict` to noisy data from parameters that differ from `nominal` by `spread`, within 50% of it."""
    nominal = np.array(nominal, float)
    data = predict(nominal * (1 + spread * draws.task.standard_normal(len(nominal))))
    data = data + noise * data.std() * draws.task.standard_normal(len(data))
    ends = np.sort([0.5 * nominal, 1.5 * nominal], axis=0)
    return Model(lambda x: {"residuals": predict(x) - data}, *ends, len(nominal))


def create_peaks(draws: Draws) -> Model:
    """Two Gaussian peaks on an exponential (Gauss1)."""
    t = np.linspace(1, 250, 120)

    def predict(b):
        peaks = sum(b[i] * np.exp(-(((t - b[i + 1]) / b[i + 2]) ** 2)) for i in (2, 5))
        return b[0] * np.exp(-b[1] * t) + peaks

    return create_fit(predict, [99, 0.0105, 100, 67, 23, 72, 179, 18], draws, spread=0.03)


def create_oscillation(draws: Draws) -> Model:
    """Two damped oscillations."""
    t = np.linspace(0, 3, 60)
    return create_fit(
        lambda b: sum(b[i] * np.exp(-b[i + 1] * t) * np.cos(b[i + 2] * t) for i in (0, 3)), [3, 0.6, 2, 2, 1, 6], draws
    )


def create_regression(draws: Draws, *, is_resized: bool = False) -> Model:
    """A saturating response to 10 inputs. Each task has other observations, so the Jacobian does not carry over."""
    inputs = draws.task.standard_normal((int(draws.task.integers(40, 80)) if is_resized else 50, 10))
    return create_fit(lambda b: np.tanh(inputs @ b), draws.shared.uniform(0.2, 0.4, 10), draws, spread=0.1)


def create_rational(draws: Draws) -> Model:
    """A ratio of cubics (Thurber)."""
    t = np.linspace(-3, 2.2, 37)
    nominal = [1288, 1491, 583, 75, 0.97, 0.4, 0.05]
    return create_fit(lambda b: np.polyval(b[3::-1], t) / np.polyval([*b[:3:-1], 1], t), nominal, draws, spread=0.01)


def create_growth(draws: Draws) -> Model:
    """A sigmoid with four parameters (Rat43)."""
    t = np.linspace(1, 15, 30)
    return create_fit(lambda b: b[0] / (1 + np.exp(b[1] - b[2] * t)) ** (1 / b[3]), [700, 5.3, 0.76, 1.28], draws)


def create_conduction(draws: Draws) -> Model:
    """The 20 conductivities of a rod that loses heat, from the temperatures under three heaters."""
    differences = np.diff(np.eye(21), axis=0)
    heaters = np.eye(21)[:, [0, 10, 20]]

    def predict(b):
        return np.linalg.solve(differences.T * b @ differences + 0.02 * np.eye(21), heaters).ravel()

    return create_fit(predict, draws.shared.uniform(0.7, 1.4, 20), draws, spread=0.1)


FAMILIES = {
    "peaks": Family(create_peaks),
    "oscillation": Family(create_oscillation),
    "regression": Family(create_regression),
    "rational": Family(create_rational, is_held_out=True),
    "growth": Family(create_growth, is_held_out=True),
    "conduction": Family(create_conduction, is_held_out=True),
    "resized-regression": Family(partial(create_regression, is_resized=True), is_held_out=True),
}
