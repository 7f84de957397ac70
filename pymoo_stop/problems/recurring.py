"""What the recurring families share: tasks of one model whose parameters drift, and are the tasks' features."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import ClassVar

import numpy as np

from pymoo_stop.problems.tasks import BaseTask
from pymoo_stop.utils.arrays import Array
from pymoo_stop.utils.random_streams import create_rng


class RecurringTask(BaseTask):
    """Task `number` of the sequence that `seed` stands for. Task 0 is the target.

    `drift` scales how far the tasks lie apart: at 1, a feature has its usual spread. A task is also changed a
    little in ways that its features do not show.
    """

    precise = True
    rowwise = False
    family: ClassVar[str]
    default_dim: ClassVar[int]
    has_variable_dim: ClassVar[bool] = False
    spreads: ClassVar[Mapping[str, tuple[float, float]]]
    """Each feature's nominal value and its standard deviation."""

    def __init__(self, dim: int, drift: float, seed: int, number: int) -> None:
        self.name = self.family
        self.drift = drift
        self.seed = seed
        self.number = number
        task_rng = create_rng(self.family, seed, number)
        self.offsets = drift * np.clip(task_rng.standard_normal(len(self.spreads)), -2.5, 2.5)
        """How many of its standard deviations each feature lies from its nominal value."""
        pairs = zip(self.spreads.items(), self.offsets.tolist(), strict=True)
        self.features = {name: mean + spread * offset for (name, (mean, spread)), offset in pairs}
        self.create_model(dim, create_rng(self.family, seed), task_rng)

    @abstractmethod
    def create_model(self, dim: int, shared_rng: np.random.Generator, task_rng: np.random.Generator) -> None:
        """Set `box` and the rest. All tasks of the sequence get the same draws from `shared_rng`."""

    def draw_hidden_factors(self, task_rng: np.random.Generator, spread: float, count: int = 1) -> Array:
        """Draw factors near 1, for what differs between the tasks and is no feature."""
        return np.exp(self.drift * spread * task_rng.standard_normal(count))
