"""Steps that change a few variables of the best point, as in DYCORS, and are judged by a model of all points."""

import math

import numpy as np

from pymoo_stop.core.embedding import encode_one_hot
from pymoo_stop.core.points import Points
from pymoo_stop.core.space import Kind
from pymoo_stop.models.landscapes import LandscapePrior, get_modeled_outputs, select_spread_rows
from pymoo_stop.models.outputs import OutputModels
from pymoo_stop.models.settings import SearchSettings
from pymoo_stop.search.sequential import SequentialSearch
from pymoo_stop.utils.arrays import Array


class WideSteps:
    """Proposes points for `search`, with the landscapes of `prior` as part of its models.

    Attributes:
        step: The standard deviation of one variable's change. When it has become tiny, it starts again.
        failure_count: The number of steps since the last success.
    """

    def __init__(self, search: SequentialSearch, prior: LandscapePrior, settings: SearchSettings) -> None:
        self.models = OutputModels(prior, search.rng, settings)
        self.step = settings.max_wide_step
        self.failure_count = 0
        self._search = search
        self._prior = prior
        self._settings = settings
        self._step_count = 0
        self._streak = 0
        """Consecutive successes, or minus the consecutive failures."""

    def suggest_point(self, points: Points, plateau: float, *, is_sampling: bool) -> Array:
        """Return the best candidate beyond the distance `plateau` from `points`, or far from all if `is_sampling`."""
        search = self._search
        settings = self._settings
        order = points.values.order()
        known = encode_one_hot(search.space, points.x)
        rows = select_spread_rows(known, order, settings.wide_separation, settings.max_wide_samples)
        self.models.fit(known, get_modeled_outputs(points, settings), rows, known[order[0]])
        self.step = settings.max_wide_step if is_sampling else max(self.step, plateau)
        self._step_count += 1
        best = points.x[order[0]]
        x = search.round_points(np.vstack([self._perturb_variables(best), self._combine_sources(best, is_sampling)]))
        encoded = encode_one_hot(search.space, x)
        weights = settings.exploration_weights
        score, violation = self.models.score_points(encoded, weights[self._step_count % len(weights)] + is_sampling / 2)
        distances = _compute_nearest_distances(encoded, known)
        min_distance = max(settings.min_wide_distance * self.step, plateau)
        if is_sampling:
            min_distance = max(min_distance, settings.min_sampling_distance * math.sqrt(search.space.dim))
        else:
            weight = settings.merit_weights[search.count % len(settings.merit_weights)]
            score = weight * _normalize_values(score) - (1 - weight) * _normalize_values(distances)
        crowding = np.maximum(1 - distances / min_distance, 0)
        if search.pending:  # The points of one batch know nothing of each other's values, and so lie further apart.
            pending = encode_one_hot(search.space, np.array(search.pending))
            crowding += np.maximum(1 - _compute_nearest_distances(encoded, pending) / self.step, 0)
        return x[np.lexsort((score, violation, crowding))[0]]

    def adapt_step(self, *, has_improved: bool) -> None:
        """Double the step after two successes, and halve it after about one failure per variable."""
        settings = self._settings
        self.failure_count = 0 if has_improved else self.failure_count + 1
        self._streak = max(self._streak, 0) + 1 if has_improved else min(self._streak, 0) - 1
        if self._streak >= 2:
            self.step = min(2 * self.step, settings.max_wide_step)
            self._streak = 0
        elif -self._streak >= max(settings.failures_per_variable * self._search.space.dim, 4):
            self.step = self.step / 2 if self.step > settings.min_wide_step else settings.max_wide_step
            self._streak = 0

    def _perturb_variables(self, best: Array) -> Array:
        """Change some variables: fewer as the budget runs out, and at least one."""
        search = self._search
        space = search.space
        rng = search.rng
        count = self._settings.wide_candidate_count
        shape = (count, space.dim)
        progress = math.log(self._step_count) / math.log(max(search.budget - search.count + self._step_count, 2))
        is_changed = rng.random(shape) < max(min(1, 20 / space.dim) * (1 - progress), 1 / space.dim)
        is_changed[np.arange(count), rng.integers(space.dim, size=count)] = True
        steps = self.step * rng.standard_normal(shape)
        if space.is_discrete:
            min_steps = np.where(space.kinds == Kind.PERMUTATION, 1.1, 0.5 * (space.kinds >= Kind.INTEGER))
            steps += np.sign(steps) * min_steps / np.maximum(space.upper - space.lower, 1)
        x = best + steps
        x = np.where(rng.random(shape) < self._settings.clipping_probability, x, 1 - np.abs(1 - np.abs(x)))
        if space.options:
            x = np.where(space.kinds == Kind.CHOICE, search.sample(count), x)
        return np.where(is_changed, x, best)

    def _combine_sources(self, best: Array, is_sampling: bool) -> Array:
        """Return the sources' best points, and steps from `best` by the differences between two of them."""
        settings = self._settings
        rng = self._search.rng
        optima, elites = self._prior.bests, self._prior.elites
        if not len(optima):
            return np.empty((0, len(best)))
        firsts, seconds = rng.integers(len(optima), size=(2, settings.difference_count))
        elites = elites[rng.integers(len(elites), size=settings.sampled_elite_count * is_sampling)]
        elites = elites + settings.elite_deviation * rng.standard_normal(elites.shape)
        return np.vstack([optima, elites, best + rng.random((len(firsts), 1)) * (optima[firsts] - optima[seconds])])


def _compute_nearest_distances(x: Array, others: Array) -> Array:
    offsets = x - x[0]
    others = others - x[0]
    squares = ((others**2).sum(axis=1) - 2 * offsets @ others.T).min(axis=1) + (offsets**2).sum(axis=1)
    return np.sqrt(np.maximum(squares, 0))


def _normalize_values(values: Array) -> Array:
    return (values - values.min()) / (np.ptp(values) or 1.0)
