"""`auto` in a surrogate search: the sources' points replace the design, and their models are its prior."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pymoo_stop.core.embedding import decode_one_hot, encode_one_hot
from pymoo_stop.models.gaussian_process import GaussianProcess
from pymoo_stop.models.landscapes import LandscapePrior, fit_landscape, is_scattered
from pymoo_stop.models.prior import Prior
from pymoo_stop.models.settings import SearchSettings
from pymoo_stop.search.model_search import ModelSearch
from pymoo_stop.search.sequential import Suggestion
from pymoo_stop.search.wide_steps import WideSteps
from pymoo_stop.sources.sources import Sources
from pymoo_stop.utils.arrays import Array


@dataclass(frozen=True)
class _SourceFitter:
    """Fits the landscape of a source with `settings`. Equal instances share their cached results."""

    settings: SearchSettings

    def __call__(self, sources: Sources, source: int) -> list[GaussianProcess | None]:
        return fit_landscape(sources.space, sources.evaluated(source), self.settings)


class GuidedSearch(ModelSearch):
    """Continues `search` with `prior`. If the optima of the sources agree, it descends from their forecast at once.

    Otherwise it tries a few of their points. If those are no better than random ones, the default design follows.
    """

    def __init__(self, search: ModelSearch, prior: Prior) -> None:
        super().__init__(search.space, search.budget, search.rng, prior)
        self._chosen = prior.order[: self.settings.max_start_points]
        self._elites = [prior.sources.population(source, -1)[: self.settings.elite_count] for source in self._chosen]
        self._is_noisy = self._detect_noise()
        self._is_testing = prior.is_scattered or prior.is_ambiguous or self._is_noisy
        if self._is_testing or self.space.is_discrete:
            self._probes = self._select_probes()
        else:
            x, sources = prior.get_start_points()
            self._probes = list(map(Suggestion, x, sources.tolist(), strict=True))
        if self._probes and not self._is_testing:
            self.design_size = 0
        self._probed: list[Array] = []
        self._random_sample_count = 0

    def _get_models(self, source: int) -> list[GaussianProcess | None]:
        return self.prior.sources.fitted(source, _SourceFitter(self.settings)) if self.settings.landscape else [None]

    def _detect_noise(self) -> bool:
        """Return whether, in most sources, the best points are scattered and the model finds noise."""
        scattered = [
            source for source, x in zip(self._chosen, self._elites, strict=True) if is_scattered(x, self.settings)
        ]
        if 2 * len(scattered) <= len(self._chosen):
            return False
        models = [self._get_models(source)[0] for source in scattered]
        max_noise = self.settings.max_noise_exponent
        return 2 * sum(model is not None and model.settings.noise > max_noise for model in models) > len(self._chosen)

    @cached_property
    def _landscapes(self) -> LandscapePrior:
        models = list(map(self._get_models, self._chosen))
        optima = self.prior.sources.best[self._chosen]
        return LandscapePrior(models, optima, self._chosen, np.concatenate([optima[:0], *self._elites]), self._is_noisy)

    @cached_property
    def wide(self) -> WideSteps:
        wide = WideSteps(self, self._landscapes, self.settings)
        if not self.has_prior_weight:
            wide.models.remove_prior_weight()
        return wide

    @property
    def is_sampling(self) -> bool:
        return self._is_noisy and self.count < self.settings.sampling_count

    def _select_probes(self) -> list[Suggestion]:
        settings = self.settings
        if not self._chosen:
            return []
        first = self._chosen[0]
        probes = [] if self.prior.prediction is None else [Suggestion(self.prior.prediction.point, first)]
        optima = encode_one_hot(self.space, self._landscapes.bests)
        candidates = np.vstack([optima, optima.mean(axis=0), np.median(optima, axis=0)][: 1 + 2 * settings.blends])
        credited = [*self._chosen, first, first]
        for index in self._order_complementary(candidates)[
            : max(settings.probe_count * settings.probes - len(probes), 0)
        ]:
            probes.append(Suggestion(decode_one_hot(self.space, candidates[[index]])[0], credited[index]))
        return probes + [Suggestion(x, first) for x in self.prior.sources.find_best_inside(first)]

    def _order_complementary(self, candidates: Array) -> list[int]:
        """Order points so that each lowers the sources' predicted ranks most, given those before it."""
        indices = self._landscapes.find_modeled(0, 0)
        if not indices:
            return list(range(len(candidates)))
        ranks = self._landscapes.predict(candidates, 0, indices).argsort(axis=0, kind="stable").argsort(axis=0)
        reached = np.full(len(indices), np.inf)
        order: list[int] = []
        while len(order) < min(self.settings.probe_count, len(candidates)):
            totals = np.minimum(ranks, reached).sum(axis=1) + 1e-3 * ranks.mean(axis=1)
            totals[order] = np.inf
            order.append(int(totals.argmin()))
            reached = np.minimum(reached, ranks[order[-1]])
        return order

    def suggest_point(self) -> Suggestion:
        if not (self._probes or self._is_testing or len(self.points.x)):  # The first round has idle workers.
            x = self.prior.sample_start(self.worker_count - len(self.pending), self.rng)
            self._probes = [Suggestion(point, self._chosen[0]) for point in x if self.is_new(point)]
        if self._probes:
            self._probed.append(self.round_points(self._probes[0].x))
            return self._probes.pop(0)
        if self._is_testing:
            is_trusted = not self.settings.caution or self._is_noisy or self.points.g.size > 0
            is_undecided = not is_trusted and self._random_sample_count < self.settings.random_sample_count
            if is_undecided or not len(self.points.x):
                self._random_sample_count += 1
                return Suggestion(self.sample(1)[0])
            self._is_testing = False
            elites = self.points.best(max(len(self._probed) - 1, 1)).x
            self.has_prior_weight = is_trusted or all(any(np.allclose(x, p) for p in self._probed) for x in elites)
            self.design_size = 0 if self.has_prior_weight else self.design_size + len(self._probed)
        return super().suggest_point()
