"""The bounding box of Perrone et al. (2019): the same search, in the smallest box around the sources' best points."""

import numpy as np

from pymoo_stop.core.points import Points
from pymoo_stop.core.space import Kind, Space
from pymoo_stop.methods.expensive.base import SurrogateMethod
from pymoo_stop.search.sequential import SequentialSearch, Suggestion
from pymoo_stop.storage.metadata import Features
from pymoo_stop.transfer.strategy import NUMERIC
from pymoo_stop.utils.arrays import Array

_NARROWEST = 0.05


def to_inner_space(space: Space, bests: Array) -> Space:
    """Return the space around normalized points. Each side is at least 0.05, and only their categories remain."""
    width = np.maximum(np.ptp(bests, axis=0), _NARROWEST)
    low = np.clip((bests.min(axis=0) + bests.max(axis=0) - width) / 2, 0, 1 - width)
    lower = space.from_unit(low)
    upper = space.from_unit(low + width)
    seen = space.from_unit(bests)
    options = {
        column: [labels[int(code)] for code in np.unique(seen[:, column])] for column, labels in space.options.items()
    }
    for column, labels in options.items():
        lower[column] = 0
        upper[column] = len(labels) - 1
    return Space((lower, upper), space.dim, kinds=space.kinds, options=options)


class _InBox(SequentialSearch):
    def __init__(self, search: SequentialSearch, box: Space) -> None:
        super().__init__(search.space, search.budget, search.rng)
        self._inner = type(search)(box, search.budget, search.rng)
        self._asked: dict[bytes, Array] = {}

    def suggest_point(self) -> Suggestion:
        box = self._inner.space
        for suggestion in self._inner.ask(1):
            x = self.round_points(self.space.to_unit(self.space.align_codes(box.from_unit(suggestion.x[None]), box))[0])
            self._asked[x.tobytes()] = suggestion.x
            return Suggestion(x)
        return Suggestion(self.sample(1)[0])

    def tell(self, points: Points, answered: list[Array]) -> None:
        super().tell(points, answered)
        for row, x in enumerate(answered):
            if x.tobytes() in self._asked:
                inside = self._asked.pop(x.tobytes())
                self._inner.tell(Points(inside[None], points.values.select_rows([row])), [inside])


class BoundingBox(SurrogateMethod):
    """It never leaves the box, wherever the target's optimum is."""

    name = "bounding-box"
    kinds = NUMERIC | {Kind.CHOICE}

    def guided(self, search: SequentialSearch, features: Features) -> SequentialSearch:
        return _InBox(search, to_inner_space(search.space, self.sources.best))
