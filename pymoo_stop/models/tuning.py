"""A model's settings follow its likelihood, by a few trials at each fit."""

import numpy as np

from pymoo_stop.models.gaussian_process import GaussianProcess, Hyperparameters, TrainingSet
from pymoo_stop.models.settings import SearchSettings
from pymoo_stop.models.warps import FLATTEST, SQUARE

# Each setting's step, and its lowest and highest value.
_MOVES: dict[str, tuple[float, float, float]] = {
    "length": (0.5, -3, 2.5),
    "linear": (1, -3, 5),
    "quadratic": (1, -3, 5),
    "noise": (1, -11, 0),
    "warp": (1, FLATTEST, SQUARE),
    "source_predictions": (1, -4, 5),
    "prior_mean_weight": (0.5, 0, 1),
}
CONE = Hyperparameters(length=1.0, linear=2.0, quadratic=2.0, noise=-8.0, warp=SQUARE)


class Tuner:
    """Holds the `settings` of one output's model, which begin at `first`."""

    def __init__(
        self,
        first: Hyperparameters,
        rng: np.random.Generator,
        settings: SearchSettings,
        max_noise: float,
        shortest: float = -np.inf,
    ) -> None:
        self.settings = first
        self._first = first
        self._rng = rng
        self._search_settings = settings
        self._max_noise = max_noise
        self._shortest = shortest
        self._pending_moves: list[tuple[str, int]] = []

    def fit(self, sample: TrainingSet, trials: int) -> GaussianProcess:
        """Return the best of the model with the present settings and of so many with one of them changed."""
        best = GaussianProcess(sample, self.settings)
        if len(sample.y) < self._search_settings.min_tuning_samples:
            return best
        for _ in range(trials):
            name, direction = self._next_move(sample)
            changed = self._apply_move(best.settings, name, direction, sample.x.shape[1])
            other = best if changed is None else GaussianProcess(sample, changed)
            stretch_cost = self._search_settings.stretch_cost * (name == "metric")
            if self._compute_cost(other) + stretch_cost < self._compute_cost(best):
                best = other
                self._pending_moves += [(name, direction)] * (name in _MOVES)
        self.settings = best.settings
        return best

    def _next_move(self, sample: TrainingSet) -> tuple[str, int]:
        if not self._pending_moves:
            names = [
                name
                for name in _MOVES
                if sample.source_predictions.size or name not in ("source_predictions", "prior_mean_weight")
            ]
            moves = [(name, direction) for name in (*names, "metric", "metric") for direction in (-1, 1)]
            moves += [("reset_to_quadratic", 0), ("reset_to_quadratic", SQUARE), ("reset", 0)]
            self._pending_moves = [moves[index] for index in self._rng.permutation(len(moves))]
        return self._pending_moves.pop()

    def _apply_move(self, settings: Hyperparameters, name: str, direction: int, dim: int) -> Hyperparameters | None:
        if name == "reset_to_quadratic":  # No change of one setting leads to these two.
            return settings._replace(length=1.0, linear=2.0, quadratic=2.0, noise=-5.0 - 3 * direction, warp=direction)
        if name == "reset":
            return Hyperparameters(metric=settings.metric)
        if name == "metric":
            stretch = np.full(dim, 2.0 ** (-direction / dim))
            stretch[self._rng.integers(dim)] *= 2.0**direction
            metric = np.eye(dim) if settings.metric is None else settings.metric
            return settings._replace(metric=stretch[:, None] * metric)
        step, lowest, highest = _MOVES[name]
        highest = self._max_noise if name == "noise" else highest
        lowest = max(lowest, self._shortest) if name == "length" else lowest
        value = min(max(getattr(settings, name) + direction * step, lowest), highest)
        return None if value == getattr(settings, name) else settings._replace(**{name: value})  # type: ignore[arg-type]

    def _compute_cost(self, model: GaussianProcess) -> float:
        steps = (
            abs(getattr(model.settings, name) - getattr(self._first, name)) / move[0] for name, move in _MOVES.items()
        )
        return model.loss + self._search_settings.hyperparameter_step_cost * sum(steps)
