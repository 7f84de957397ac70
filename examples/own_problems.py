"""Fit a new signal each day, with the earlier days' runs. They are kept in the directory `fits`."""

import numpy as np
from pymoo.algorithms.soo.nonconvex.de import DE
from pymoo.core.problem import Problem
from pymoo.optimize import minimize

import pymoo_stop as stop

TIME = np.linspace(0, 4, 80)


def simulate_signal(parameters):
    """Two damped waves, each with a height, a decay and a frequency."""
    height, decay, frequency = np.reshape(parameters, (-1, 3, 2, 1)).swapaxes(0, 1)
    return (height * np.exp(-decay * TIME) * np.cos(frequency * TIME)).sum(axis=1)


class Fit(Problem):
    def __init__(self, measured):
        super().__init__(n_var=6, xl=0, xu=[5, 5, 2, 2, 20, 20])
        self.measured = measured

    def _evaluate(self, x, out, *args, **kwargs):
        out["F"] = ((simulate_signal(x) - self.measured) ** 2).mean(axis=1)


rng, truth = np.random.default_rng(0), np.array([3, 1.5, 0.4, 0.2, 5, 13])

for day in range(1, 6):
    truth *= rng.normal(1, 0.005, 6)
    target, budget = Fit(simulate_signal(truth)), ("n_evals", 600)
    result = stop.minimize(target, DE(pop_size=30), budget, seed=day, knowledge_base="fits", name=f"day {day}")
    print(f"Day {day} ends at {result.F[0]:.3g}")

print(f"plain: {minimize(target, DE(pop_size=30), budget, seed=day).F[0]:.3g}")
print(f"injected: {result.F[0]:.3g}")
