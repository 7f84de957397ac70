"""Weight vectors for scalarizing a Pareto front."""

import numpy as np

from pymoo_stop.models.settings import SearchSettings
from pymoo_stop.utils.arrays import Array
from pymoo_stop.utils.random_streams import create_rng


def create_weights(objective_count: int, settings: SearchSettings) -> Array:
    """Return weights that sum to 1 and cover all trade-offs of `objective_count` objectives, including the corners."""
    if objective_count == 2:
        return np.linspace([0, 1], [1, 0], settings.weight_count)
    random_weights = create_rng("weights").dirichlet(np.ones(objective_count), settings.random_weight_count)
    return np.vstack([np.eye(objective_count), random_weights])
