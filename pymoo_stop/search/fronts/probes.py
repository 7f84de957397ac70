"""Probes along the sources' Pareto fronts, which continue only where a source's points are on the target's front."""

from typing import NamedTuple

import numpy as np

from pymoo_stop.core.embedding import decode_one_hot, encode_one_hot
from pymoo_stop.core.points import Points
from pymoo_stop.models.prior import Prior
from pymoo_stop.models.settings import SearchSettings
from pymoo_stop.search.fronts.weights import create_weights
from pymoo_stop.search.generator import Acceptance, Candidates
from pymoo_stop.search.progress import Progress
from pymoo_stop.search.scheduler import ScheduledGenerator
from pymoo_stop.search.state import SearchState
from pymoo_stop.sources.sources import Sources
from pymoo_stop.utils.arrays import Array, normalize_columns


class FrontTree(NamedTuple):
    """The points `x` of a front in farthest-point order, from its middle.

    A point's parent is the nearest earlier point. `distances` to the parents are in the normalized `objectives`.
    """

    x: Array
    objectives: Array
    parents: Array
    distances: Array

    @classmethod
    def from_front(cls, x: Array, objectives: Array) -> FrontTree:
        """Order the points `x` of a front with these `objectives`."""
        scaled = normalize_columns(objectives)
        order = [int(scaled.max(axis=1).argmin())]
        parents = [-1]
        parent_distances = [np.inf]
        distances = np.full(len(x), np.inf)
        nearest = np.zeros(len(x), int)
        while len(order) < min(len(x), SearchSettings.max_probed_front_size):
            new_distances = np.linalg.norm(scaled - scaled[order[-1]], axis=1)
            new_distances[order[-1]] = -1
            nearest[new_distances < distances] = len(order) - 1
            distances = np.minimum(distances, new_distances)
            order.append(int(distances.argmax()))
            parents.append(nearest[order[-1]])
            parent_distances.append(distances[order[-1]])
        return cls(x[order], scaled[order], np.array(parents), np.array(parent_distances))

    def select_by_weights(self, weights: Array) -> Array:
        """Return the point in each direction of `weights` from the ideal point."""
        return self.x[(self.objectives / (weights[:, None] + 1e-6)).max(axis=2).argmin(axis=1)]


def create_front_tree(sources: Sources, source: int) -> FrontTree:
    """Return the tree of the final front of `source`."""
    history = sources.get_history(source)
    values = history.points.values.select_rows(history.members[history.starts[-2] :])
    mask = values.get_nondominated_mask()
    return FrontTree.from_front(
        sources.population(source, -1)[mask].astype(float), np.nan_to_num(values.objectives[mask])
    )


def combine_fronts(prior: Prior, order: list[int]) -> list[tuple[int, FrontTree]]:
    """Return the first of the sources `order` with the front that they predict; nothing if they predict none."""
    sources = prior.sources
    trees = [sources.fitted(source, create_front_tree) for source in order]
    objective_counts = {tree.objectives.shape[1] for tree in trees}
    if len(trees) < 2 or len(objective_counts) > 1 or objective_counts == {1}:
        return []
    weights = create_weights(objective_counts.pop(), prior.settings)
    fronts = np.array([encode_one_hot(sources.space, tree.select_by_weights(weights)).ravel() for tree in trees])
    regressed = prior.regressed.tolist()
    x = np.clip(prior.predict_rows(fronts, regressed).point, 0, 1) if regressed else fronts.mean(axis=0)
    return [(order[0], FrontTree.from_front(decode_one_hot(sources.space, x.reshape(len(weights), -1)), weights))]


def is_correlated(source: Array, target: Array, settings: SearchSettings) -> bool:
    """Return whether each objective of some points on the `target` task correlates with that on their `source`."""
    is_valid = np.isfinite(target).all(axis=1)
    if source.shape != target.shape or is_valid.sum() <= source.shape[1] + 1:
        return False
    source, target = (normalize_columns(objectives[is_valid]) for objectives in (source, target))
    source, target = source - source.mean(axis=0), target - target.mean(axis=0)
    norms = np.linalg.norm(source, axis=0) * np.linalg.norm(target, axis=0)
    return bool(((source * target).sum(axis=0) > settings.min_front_correlation * norms).all())


class FrontProbes(ScheduledGenerator):
    """Evaluates a point of a source's front once its parent is on the target's front.

    A combined front comes before the sources: the one that the features predict, or otherwise their mean.

    Attributes:
        is_similar: Whether the objectives along some source's front correlate with the target's.
    """

    name = "front_probes"

    def __init__(self, state: SearchState, prior: Prior, progress: Progress) -> None:
        super().__init__(state, prior, progress)
        self.is_similar = False
        self._batch_count = 0
        self._trees: list[tuple[int, FrontTree]] = []
        self._combined_count = 0
        self._ranking: list[int] = []
        """The combined tree, and then the others, best first by their middle points."""
        self._nodes: dict[int, tuple[int, int]] = {}
        """The tree and the node of each evaluated row that may still be on the front."""
        self._tried: set[tuple[int, int]] = set()
        self._requested: list[tuple[int, int]] = []

    @property
    def is_testing(self) -> bool:
        """Whether `is_similar` has yet to be determined."""
        return self._batch_count < 2

    def _create_trees(self) -> None:
        sources = self.state.sources
        order = self.prior.order[
            : int(max(1, min(self.settings.max_start_points, self.state.max_evaluation_count / 8)))
        ]
        self._trees = combine_fronts(self.prior, self.prior.regressed.tolist() or order * self.settings.blends)
        self._combined_count = len(self._trees)
        self._trees += [(source, sources.fitted(source, create_front_tree)) for source in order if self.settings.probes]
        self._ranking = list(range(len(self._trees)))

    def create_batch(self) -> Candidates | None:
        """Probe the middle of each front, then along the best two, and if one is similar, the extremes and the rest."""
        self._requested = []
        if self._batch_count == 0:
            self._create_trees()
            self._requested = [(tree, 0) for tree in self._ranking]
        elif self._batch_count == 1:
            self._requested = self._list_first_nodes(self._ranking[:2], self.settings.probes_per_objective)
        elif self.is_similar:
            extremes = self._list_first_nodes(self._ranking[: self.settings.probed_extreme_count], 1)
            self._requested = extremes or self._list_children()
        if not self._requested:
            self._batch_count = max(self._batch_count, 2)
            return None
        self._tried.update(self._requested)
        x = np.array([self._trees[tree][1].x[node] for tree, node in self._requested])
        sources = np.array([self._trees[tree][0] for tree, _ in self._requested])
        # The points of a source that has not converged to its front are near duplicates.
        return self.create_candidates(x, sources, Acceptance.IF_BEST if self._batch_count == 1 else Acceptance.ALWAYS)

    def _list_first_nodes(self, trees: list[int], count_per_objective: int) -> list[tuple[int, int]]:
        nodes = []
        for tree in trees:
            size, objective_count = self._trees[tree][1].objectives.shape
            nodes += [(tree, node) for node in range(min(size, 1 + count_per_objective * objective_count))]
        return [node for node in nodes if node not in self._tried]

    def _list_children(self) -> list[tuple[int, int]]:
        """Return the untried nodes that are farthest from their parents, among those whose parent is on the front."""
        self._nodes = {row: self._nodes[row] for row in self.progress.rows.tolist() if row in self._nodes}
        children = []
        for index, parent in self._nodes.values():
            tree = self._trees[index][1]
            nodes = np.flatnonzero(tree.parents == parent).tolist()
            children += [(-tree.distances[node], index, node) for node in nodes if (index, node) not in self._tried]
        return [(index, node) for _, index, node in sorted(children)[: self.settings.front_probe_batch_size]]

    def update(self, batch: Points, rows: Array) -> None:
        self._nodes.update(zip(rows.tolist(), self._requested, strict=True))
        self._batch_count += 1
        if self._batch_count == 1:
            self._ranking = sorted(batch.values.order().tolist(), key=lambda tree: tree >= self._combined_count)
        if self._batch_count == 2:
            trees, nodes = np.array(self._requested).T
            self.is_similar = any(
                is_correlated(
                    tree.objectives[nodes[trees == index]], batch.values.objectives[trees == index], self.settings
                )
                for index, (_, tree) in enumerate(self._trees)
            )
