"""A local search on integer, binary, categorical and permutation variables."""

import numpy as np

from pymoo_stop.core.points import Points
from pymoo_stop.core.space import Kind, Space
from pymoo_stop.core.values import Values
from pymoo_stop.models.settings import SearchSettings
from pymoo_stop.utils.arrays import Array


class _AdaptiveChoices:
    """Binary choices of a move. Each starts at one of `probabilities`, and follows the success rates of its options."""

    def __init__(self, probabilities: Array, settings: SearchSettings) -> None:
        self._priors = np.array([1 - probabilities, probabilities])
        self._settings = settings
        self._successes = np.zeros_like(self._priors)
        self._trials = np.zeros_like(self._priors)

    def draw_options(self, count: int, rng: np.random.Generator) -> Array:
        """Return the options (count, choices) of `count` moves."""
        settings = self._settings
        mean_rate = (self._successes[:, 0].sum() + 1) / (self._trials[:, 0].sum() + 1)
        rates = (self._successes + settings.move_prior_successes) / (
            self._trials + settings.move_prior_successes / mean_rate
        )
        weights = self._priors * rates**2
        probabilities = np.clip(
            weights[1] / weights.sum(axis=0), settings.min_move_probability, 1 - settings.min_move_probability
        )
        return rng.random((count, len(probabilities))) < probabilities

    def add_outcomes(self, options: Array, is_successful: Array) -> None:
        """Count the moves with these `options`."""
        is_chosen = np.array([~options, options])
        decay = self._settings.move_memory ** len(options)
        self._trials = decay * self._trials + is_chosen.sum(axis=1)
        self._successes = decay * self._successes + is_chosen[:, is_successful].sum(axis=1)


class Neighborhood:
    """Small changes of a point in `space`. Most copy values from `donors`, the nearest source optima.

    A change is most likely to improve the point where those disagree with it.
    """

    def __init__(self, space: Space, donors: Array, settings: SearchSettings, rng: np.random.Generator) -> None:
        self._space = space
        self._donors = space.from_unit(donors)
        self._settings = settings
        self._rng = rng
        columns = space.get_columns(Kind.INTEGER, Kind.BINARY, Kind.CHOICE)
        self._separate = columns[space.upper[columns] > space.lower[columns]]
        self._ordered = space.get_columns(Kind.PERMUTATION)
        self._count = len(self._separate) + len(self._ordered)
        self._tried: set[bytes] = set()
        self._failure_count = 0
        self._elites: Points | None = None
        probabilities = (
            settings.elite_start_probability,
            settings.donor_probability,
            settings.further_change_probability,
        )
        self._choices = _AdaptiveChoices(np.array(probabilities), settings)
        self._options = np.empty((0, len(probabilities)), bool)
        """For each move of the latest batch: whether it starts from an elite, copies, and changes several values."""

    @property
    def has_ended(self) -> bool:
        """Whether too many consecutive moves have failed."""
        limit = self._settings.min_stall_moves + self._settings.stall_moves_per_variable * self._count
        return not self._count or self._failure_count >= limit

    def ask(self, best: Array, round_size: int) -> Array:
        """Return new neighbors of the normalized point `best`: a few, or enough for a round of `round_size`."""
        settings = self._settings
        size = max(settings.move_batch_size, round_size)
        start = self._space.from_unit(best)
        self._tried.add(start.tobytes())
        batch = []
        options = []
        for option in self._choices.draw_options(settings.attempts_per_move * size, self._rng).tolist():
            is_from_elite, is_copying, is_multiple = option
            x = start.copy()
            if self._elites is not None and is_from_elite:
                x = self._space.from_unit(self._elites.x[self._rng.integers(len(self._elites.x))])
            if self._rng.random() * self._count < len(self._ordered):
                self._change_order(x, is_copying=is_copying)
            else:
                self._change_values(x, is_copying=is_copying, is_multiple=is_multiple)
            if x.tobytes() not in self._tried:
                self._tried.add(x.tobytes())
                batch.append(x)
                options.append(option)
            if len(batch) == size:
                break
        self._options = np.reshape(options, (-1, 3)).astype(bool)
        moved = self._space.to_unit(np.reshape(batch or [start], (-1, len(start))))
        return np.where(self._space.kinds >= Kind.INTEGER, moved, best)

    def tell(self, batch: Points, previous_best: Values, *, has_improved: bool) -> None:
        """Receive the evaluated `batch`, and whether it `has_improved` substantially on `previous_best`."""
        if len(self._options):
            self._choices.add_outcomes(self._options, batch.values.get_dominance_matrix(previous_best)[:, 0])
        move_count = max(len(batch.x), self._settings.move_batch_size)
        if self._elites is not None:
            batch = Points.from_sequence([self._elites, batch])
        self._elites = batch.best(self._settings.move_elite_count)
        self._failure_count = 0 if has_improved else self._failure_count + move_count

    def _draw_donor(self) -> Array:
        return self._donors[self._rng.integers(len(self._donors))]

    def _change_values(self, x: Array, *, is_copying: bool, is_multiple: bool) -> None:
        """Change one variable or a few. They alternately increase and decrease, as in an exchange."""
        rng = self._rng
        donor = self._draw_donor()
        direction = rng.choice((-1, 1))
        for _ in range(
            min(1 + is_multiple * rng.geometric(1 - self._settings.further_change_probability), len(self._separate))
        ):
            differences = np.sign(donor - x)[self._separate]
            differing = self._separate[
                differences == direction if (differences == direction).any() else differences != 0
            ]
            is_copied = is_copying and len(differing) > 0
            column = rng.choice(differing if is_copied else self._separate)
            lower = self._space.lower[column]
            upper = self._space.upper[column]
            if is_copied:
                x[column] = donor[column]
            elif self._space.kinds[column] == Kind.CHOICE:
                x[column] = (x[column] + rng.integers(1, upper + 1)) % (upper + 1)
            else:
                step = direction * rng.geometric(0.5)
                x[column] = np.clip(
                    x[column] + (-step if x[column] == (upper if step > 0 else lower) else step), lower, upper
                )
            direction = -direction
            donor = self._draw_donor() if rng.random() < self._settings.donor_change_probability else donor

    def _change_order(self, x: Array, *, is_copying: bool) -> None:
        """Make two items neighbors that are so in a donor, or else give an item its position in the donor."""
        rng = self._rng
        order = x[self._ordered]
        donor = self._draw_donor()[self._ordered]
        positions = order.argsort()[donor.astype(int)]
        missing = np.flatnonzero(np.abs(np.diff(positions)) != 1)
        move_type = rng.integers(4)
        first, second = rng.choice(len(order), 2, replace=len(order) < 2)
        if is_copying and len(missing):
            edge = rng.choice(missing)
            first, second = rng.permutation(positions[edge : edge + 2]) if move_type else (edge, positions[edge])
        if move_type <= 1:
            item = order[second]
            target = first + (move_type == 1 and first < second)
            order = np.insert(np.delete(order, second), target, item)
        else:
            span = slice(first + 1, second + 1) if first < second else slice(second, first)
            order[span] = order[span][::-1]
        x[self._ordered] = order
