"""Tune a solver's mixed parameters over several cases, with 30 simulations for each."""

import numpy as np
from pymoo.core.problem import ElementwiseProblem
from pymoo.core.variable import Choice, Integer, Real

import pymoo_stop as stop


class Solver(ElementwiseProblem):
    """What is left of the error after 60 sweeps over a heated rod that loses heat at the rate `loss`."""

    def __init__(self, loss):
        self.matrix = (2 + loss) * np.eye(30) - np.eye(30, k=1) - np.eye(30, k=-1)
        settings = {
            "sweep": Choice(options=["jacobi", "forward", "backward"]),
            "relaxation": Real(bounds=(0.1, 2.5)),
            "momentum": Real(bounds=(0, 0.95)),
            "damping": Real(bounds=(1e-5, 10)),
            "restart": Integer(bounds=(2, 40)),
        }
        super().__init__(vars=settings)

    def _evaluate(self, x, out, *args, **kwargs):
        part = {"jacobi": 0 * self.matrix, "forward": np.tril(self.matrix, -1), "backward": np.triu(self.matrix, 1)}
        diagonal = np.diag(self.matrix.diagonal() / x["relaxation"] + x["damping"])
        correction = np.linalg.solve(diagonal + part[x["sweep"]], self.matrix)
        error = np.ones(30)
        step = np.zeros(30)
        for sweep in range(60):
            step = x["momentum"] * step * bool(sweep % x["restart"]) - correction @ error
            error += step
        size = np.linalg.norm(error)
        out["F"] = size if size < 1e6 else np.nan  # It has diverged.


def tune_solver(loss, **options):
    settings = {"variables": {"damping": "log"}, "features": {"loss": loss}, "seed": 1}
    return stop.minimize(Solver(loss), stop.SurrogateSearch(), ("n_evals", 30), **settings, **options)


for loss in 0.002, 0.02, 0.005, 0.012:
    tune_solver(loss, knowledge_base="tunings", name=f"loss {loss}")
baseline = tune_solver(0.008, knowledge_base="tunings", method="N", record=False)
helped = tune_solver(0.008, knowledge_base="tunings")
print(f"plain: {baseline.F[0]:.3g}  injected: {helped.F[0]:.3g}")
print(", ".join(f"{name} = {value}" for name, value in helped.X.items()))
