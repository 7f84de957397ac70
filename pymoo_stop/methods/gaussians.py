"""Diagonal Gaussian models of populations, and their densities in logarithms."""

import math

import numpy as np

from pymoo_stop.utils.arrays import Array

MIN_VARIANCE = 1e-24


def with_uniform_points(x: Array, rng: np.random.Generator) -> Array:
    """Return a population with 10% uniform points added, at least one, which keep its model from collapsing."""
    return np.concatenate([x, rng.random((math.ceil(len(x) / 10), x.shape[1]))])


def broad_fit(x: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """Return the mean and variance of a population with uniform points added."""
    points = with_uniform_points(x, rng)
    return points.mean(axis=0), np.maximum(points.var(axis=0, ddof=1), MIN_VARIANCE)


def log_density(x: Array, mean: Array, variance: Array) -> Array:
    """Return the log-density of each row of x, under one model or under one model for each row."""
    return -0.5 * ((x - mean) ** 2 / variance + np.log(2 * np.pi * variance)).sum(axis=-1)
