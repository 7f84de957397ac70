"""A family generates the tasks of a sequence from four drifting parameters."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from pymoo.core.problem import ElementwiseProblem

TASK_COUNT = 12
PARAMETER_COUNT = 4


class Draws(NamedTuple):
    """The `parameters` of a task, with variance 1. `shared` is equal in all tasks of a sequence, and `task` is not."""

    parameters: np.ndarray
    shared: np.random.Generator
    task: np.random.Generator


class Model(ElementwiseProblem):
    """A problem within `lower` and `upper` whose `function` returns a dict of F, or of residuals, and G and H."""

    def __init__(self, function: Callable[[np.ndarray], dict], lower, upper, dim: int, *, is_integer=False) -> None:
        self.function = function
        self.has_residuals = True
        self.digit_count = 0
        lower, upper = np.full(dim, lower, float), np.full(dim, upper, float)
        out = function((lower + upper) / 2)
        counts = {"n_ieq_constr": len(out.get("G", ())), "n_eq_constr": len(out.get("H", ()))}
        super().__init__(n_var=dim, xl=lower, xu=upper, vtype=int if is_integer else float, **counts)

    def _evaluate(self, x, out, *args, **kwargs):
        with np.errstate(all="ignore"):
            out.update(self.function(x))
        if "residuals" in out:
            out["F"] = (out["residuals"] ** 2).sum()
            if not self.has_residuals:
                del out["residuals"]
        if self.digit_count:
            out["F"] = float(f"{out['F']:.{self.digit_count}g}")


class Family(NamedTuple):
    """`create_model` builds one task. With `is_walk` the parameters follow a random walk; else they are independent."""

    create_model: Callable[[Draws], Model]
    is_held_out: bool = False
    is_walk: bool = False

    def create_sequence(self, seed: int) -> tuple[list[Model], list[dict[str, float]]]:
        """Return the tasks and their features."""
        parameters = np.random.default_rng([seed, 1]).standard_normal((TASK_COUNT, PARAMETER_COUNT))
        parameters = np.clip(0.5 * parameters.cumsum(axis=0) if self.is_walk else parameters, -2.5, 2.5)
        models = [
            self.create_model(Draws(row, np.random.default_rng([seed, 2]), np.random.default_rng([seed, 3, index])))
            for index, row in enumerate(parameters)
        ]
        return models, [dict(zip("abcd", row.tolist(), strict=True)) for row in parameters]
