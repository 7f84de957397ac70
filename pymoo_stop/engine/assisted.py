"""The surrogate backbones of Xue et al. (arXiv:2408.07176), and the table of all searches for expensive problems."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pymoo_stop.core.points import Points
from pymoo_stop.core.space import Space
from pymoo_stop.engine.backbones import EA
from pymoo_stop.engine.kernels import vary_reals
from pymoo_stop.engine.objective import Objective
from pymoo_stop.models.kriging import Kriging, check_budget, finite_values
from pymoo_stop.search.model_search import ModelSearch
from pymoo_stop.search.sequential import SequentialSearch, Suggestion
from pymoo_stop.utils.arrays import Array
from pymoo_stop.utils.splitmix import create_states
from pymoo_stop.utils.validation import InputError

SIZE = 50
_GENERATIONS = 50
_TOO_NEAR = 1e-4
_JITTERS = np.linspace(0.1, 1, 50)  # In the task's own units.


class KrigingSearch(SequentialSearch):
    """A Latin hypercube of 50, and then one jittered candidate a step. The model is fitted after each evaluation."""

    def __init__(self, space: Space, budget: int, rng: np.random.Generator) -> None:
        super().__init__(space, budget, rng)
        check_budget(budget)
        self._design = list(self.sample(SIZE))
        self._state = create_states([rng])
        self._model: tuple[int, Kriging] | None = None

    @abstractmethod
    def _choose_candidate(self, x: Array, y: Array) -> Array:
        """Choose a point, given the evaluated ones, best first."""

    @property
    def model(self) -> Kriging:
        """The model of all evaluated points."""
        if self._model is None or self._model[0] != len(self.points.x):
            self._model = len(self.points.x), Kriging(self.points.x, finite_values(self.points))
        return self._model[1]

    def suggest_point(self) -> Suggestion:
        if self.count < SIZE or len(self.points.x) < 2:
            return Suggestion(self._design.pop() if self._design else self.sample(1)[0])
        y = finite_values(self.points)
        order = y.argsort(kind="stable")
        return Suggestion(self._add_jitter(self._choose_candidate(self.points.x[order], y[order])))

    def _create_children(self, x: Array) -> Array:
        return vary_reals(np.ascontiguousarray(x[None]), self._state, EA.crossover_index, EA.mutation_index)[0]

    def _select_survivors(self, values: Array) -> Array:
        """Spin the roulette."""
        weights = 1 / (values - min(0, values.min()) + 1e-6)
        return self.rng.choice(len(values), SIZE, p=weights / weights.sum())

    def _add_jitter(self, x: Array) -> Array:
        known = np.vstack([self.points.x, *self.pending])
        for size in np.tile(_JITTERS, 4):
            if np.abs(known - x).max(axis=1).min() >= _TOO_NEAR:
                break
            x = np.clip(x + size * (self.rng.random(len(x)) - 0.5) / np.maximum(self.space.stretch_at(x), 1e-300), 0, 1)
        return x


class SAEA(KrigingSearch):
    """The best survivor of the best 50 points and one generation of their children, which the model scores."""

    def predict_scores(self, x: Array) -> Array:
        return self.model.predict(x)

    def _choose_candidate(self, x: Array, y: Array) -> Array:
        children = self._create_children(x[:SIZE])
        values = np.append(y[:SIZE], self.predict_scores(children))
        survivors = self._select_survivors(values)
        return np.vstack([x[:SIZE], children])[survivors[values[survivors].argmin()]]


class LowerBound(KrigingSearch):
    """BO-LCB: 50 generations on the mean less two standard deviations."""

    def predict_scores(self, x: Array) -> Array:
        mean, error = self.model.predict_with_std(x)
        return mean - 2 * error

    def _choose_candidate(self, x: Array, y: Array) -> Array:
        population = np.vstack([x[: SIZE // 2], self.sample(SIZE // 2)])
        values = self.predict_scores(population)
        for _ in range(_GENERATIONS):
            children = self._create_children(population)
            values = np.append(values, self.predict_scores(children))
            survivors = self._select_survivors(values)
            population = np.vstack([population, children])[survivors]
            values = values[survivors]
        return population[values.argmin()]


class ElitistLowerBound(LowerBound):
    """The authors' later BO-LCB, whose inner search keeps its best 50."""

    def _select_survivors(self, values: Array) -> Array:
        return values.argsort(kind="stable")[:SIZE]


type SearchKind = Callable[[Space, int, np.random.Generator], SequentialSearch]
SEARCHES: dict[str, SearchKind] = {
    "surrogate": ModelSearch,
    "saea": SAEA,
    "bo-lcb": LowerBound,
    "bo-lcb-elitist": ElitistLowerBound,
}


@dataclass(frozen=True)
class SearchSolver:
    """Solves a source with the search of this `name`."""

    name: str

    def __call__(self, objective: Objective, rng: np.random.Generator) -> None:
        if objective.n_objectives > 1:
            raise InputError(f'{self.name} takes one objective; solve these sources with solver="nsga2"')
        search = SEARCHES[self.name](objective.space, objective.budget, rng)
        while objective.evaluations < objective.budget and (asked := search.ask(1)):
            objective(objective.space.from_unit(asked[0].x))
            search.tell(Points(asked[0].x[None], objective.latest), [asked[0].x])
