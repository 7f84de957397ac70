"""AMTEA and sTrEvO: every second generation is drawn from a mixture of source and target models."""

from abc import abstractmethod

import numpy as np

from pymoo_stop.core.space import Kind
from pymoo_stop.methods.gaussians import MIN_VARIANCE, broad_fit, log_density, with_uniform_points
from pymoo_stop.search.generator import NO_SOURCE
from pymoo_stop.sources.stage import Stage
from pymoo_stop.transfer.strategy import Batch, Proposal, Strategy
from pymoo_stop.utils.arrays import Array
from pymoo_stop.utils.jit import jit
from pymoo_stop.utils.random_streams import create_rng

_MIN_PROBABILITY = 1e-3  # One bit that a whole population lacks must not rule out its model.


class Mixture(Strategy):
    """Samples models of the sources' last populations and of the target's, which comes last.

    A model has independent variables: Bernoulli ones if all are binary, and otherwise Gaussian ones.
    """

    reads_archive = False
    period = 2

    @property
    def is_binary(self) -> bool:
        """Whether the models are Bernoulli."""
        return self.sources.space.common_kind is Kind.BINARY

    @abstractmethod
    def compute_weights(self, run: int, target: Batch) -> Array:
        """Return the k + 1 weights from which one run draws this generation."""

    def propose(self, target: Batch) -> Proposal | None:
        if (target.generation + 1) % self.period:
            return None
        final = self.sources.final
        k = len(self.sources)
        x = []
        models = []
        for run, rng in enumerate(target.rngs):
            model = rng.choice(k + 1, size=target.room, p=self.compute_weights(run, target))
            is_target = (model == k)[:, None]
            source = np.minimum(model, k - 1)
            mean = np.where(is_target, target.mean[run], final.mean[source])
            if self.is_binary:
                x.append((rng.random(mean.shape) < mean).astype(float))
            else:
                x.append(
                    mean + np.where(is_target, target.std[run], final.std[source]) * rng.standard_normal(mean.shape)
                )
            models.append(model)
        self.models = np.array(models)
        return Proposal(np.array(x), np.where(self.models == k, NO_SOURCE, self.models))


class AMTEA(Mixture):
    """Da, Gupta and Ong (2019): the weights are those under which the parents are most likely."""

    name = "AMTEA"

    def compute_weights(self, run: int, target: Batch) -> Array:
        x = target.x[run]
        rng = target.rngs[run]
        if self.is_binary:
            log_odds, constant = self.sources.final.statistic(_compute_bernoulli_terms)
            table = np.column_stack([x @ log_odds + constant, _leave_one_bit_string_out(x, rng)])
        else:
            square, linear, constant = self.sources.final.statistic(_log_density_terms)
            table = np.column_stack([x**2 @ square + x @ linear + constant, _leave_one_out(x, rng)])
        weights = mixture_weights(table)
        noisy = np.maximum(weights + rng.normal(0, 0.01, len(weights)), 0)
        return noisy / noisy.sum() if noisy.any() else weights


def mixture_weights(log_densities: Array) -> Array:
    """Run 100 EM steps from equal weights, on a table of log-densities (points, models)."""
    relative = log_densities - log_densities.max(axis=1, keepdims=True)
    live = relative.max(axis=0) > -100  # The others get no weight, and would slow every step.
    table = np.exp(np.maximum(relative[:, live], -200))
    weights = np.zeros(len(live))
    weights[live] = _em_steps(np.ascontiguousarray(table))
    return weights / weights.sum()


@jit
def _em_steps(densities: Array) -> Array:
    points, models = densities.shape
    weights = np.ones(models)
    share = np.empty(models)
    for _ in range(100):
        for m in range(models):
            share[m] = 0.0
        for i in range(points):
            total = 0.0
            for m in range(models):
                total += densities[i, m] * weights[m]
            scale = 1.0 / (points * total)
            for m in range(models):
                share[m] += scale * densities[i, m]
        for m in range(models):
            weights[m] = max(weights[m] * share[m], 1e-60)
    return weights


def _log_density_terms(final: Stage) -> tuple[Array, Array, Array]:
    """Return each source's log-density as the coefficients of x², of x and of 1."""
    fits = [broad_fit(final.population(i), create_rng("AMTEA", i)) for i in range(len(final))]
    mean, variance = np.array(fits).transpose(1, 0, 2)
    return -0.5 / variance.T, (mean / variance).T, log_density(np.zeros(1), mean, variance)


def _leave_one_out(x: Array, rng: np.random.Generator) -> Array:
    """Return each member's log-density under the model of the others and some uniform points."""
    points = with_uniform_points(x, rng)
    n = len(points)
    center = points.mean(axis=0)
    offset = x - center
    squares = ((points - center) ** 2).sum(axis=0) - offset**2 * n / (n - 1)
    return log_density(x, center - offset / (n - 1), np.maximum(squares / max(n - 2, 1), MIN_VARIANCE))


def _compute_bernoulli_terms(final: Stage) -> tuple[Array, Array]:
    """Return each source's log-probability as the coefficients of x and of 1, with random bit strings added."""
    populations = (with_uniform_points(final.population(i), create_rng("AMTEA", i)).round() for i in range(len(final)))
    means = np.clip([x.mean(axis=0) for x in populations], _MIN_PROBABILITY, 1 - _MIN_PROBABILITY)
    return (np.log(means) - np.log1p(-means)).T, np.log1p(-means).sum(axis=1)


def _leave_one_bit_string_out(x: Array, rng: np.random.Generator) -> Array:
    """Return each member's log-probability under the model of the others and some random bit strings."""
    points = with_uniform_points(x, rng).round()
    counts = points.sum(axis=0)
    log_ones, log_zeros = np.log(
        np.maximum((np.array([counts, len(points) - counts]) - 1) / (len(points) - 1), _MIN_PROBABILITY)
    )
    return x @ (log_ones - log_zeros) + log_zeros.sum()


class STrEvO(Mixture):
    """Shakeri et al.: the weights evolve by a (1 + 1) strategy, towards models whose samples did well."""

    name = "sTrEvO"

    def start(self, runs: int) -> None:
        k = len(self.sources)
        self.kept = np.full((runs, k + 1), 1 / (k + 1))
        self.tried = self.kept.copy()
        self.kept_mean = np.full(runs, np.inf)
        self.totals = np.zeros((runs, k + 1))
        self.counts = np.zeros((runs, k + 1))

    def compute_weights(self, run: int, target: Batch) -> Array:
        counts = self.counts[run]
        if counts.any():
            fitness = -self.totals[run] / np.maximum(counts, 1)
            fitness[-1] = -_clip_infinite(target.f[run]).mean()
            known = np.append(counts[:-1] > 0, True)
            scores = np.where(known, fitness - fitness[known].min(), 0)
            softmax = np.exp(100 * (scores / (scores.max() or 1) - 1))
            weights = 0.1 * self.kept[run] + 0.9 * softmax / softmax.sum()
            weights[weights <= 0.01 / len(weights)] = 0
            self.tried[run] = weights / weights.sum()
        return self.tried[run]

    def observe(self, f: Array) -> None:
        for run, evaluated in enumerate(~np.isnan(f)):
            if evaluated.any():
                values = _clip_infinite(f[run, evaluated])
                models = self.models[run, evaluated]
                np.add.at(self.totals[run], models, values)
                np.add.at(self.counts[run], models, 1)
                if values.mean() <= self.kept_mean[run]:
                    self.kept[run] = self.tried[run]
                    self.kept_mean[run] = values.mean()


def _clip_infinite(f: Array) -> Array:
    return np.clip(f, -1e290, 1e290)
