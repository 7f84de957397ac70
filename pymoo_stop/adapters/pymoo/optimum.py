"""The best evaluated individuals, which the population of a pymoo algorithm may lack."""

from collections.abc import Sequence

import numpy as np
from pymoo.core.individual import Individual
from pymoo.core.population import Population

from pymoo_stop.core.values import Values
from pymoo_stop.storage.pymoo_objects import list_members


class OptimumTracker:
    """Keeps copies of the non-dominated individuals among those that it is given."""

    def __init__(self) -> None:
        self._members: list[Individual] = []
        self._values: Values | None = None

    def update(self, members: Sequence[Individual], values: Values) -> None:
        """Consider the evaluated `members`, which have these `values`."""
        if self._values is not None and values.is_scalar and values.objectives.min() >= self._values.objectives[0, 0]:
            return
        values = values if self._values is None else Values.from_sequence([self._values, values])
        rows = np.flatnonzero(values.get_nondominated_mask()).tolist()
        count = len(self._members)
        self._members = [self._members[row] if row < count else members[row - count].copy(deep=False) for row in rows]
        self._values = values.select_rows(rows)

    def improve_optimum(self, optimum: Population | None) -> Population | None:
        """Return `optimum` with each member that a tracked individual dominates replaced by those individuals.

        With one objective only its best member is replaced, because a niching algorithm returns several.
        """
        members = list_members(optimum)
        if not (members and self._members):
            return optimum
        best = self._members[0]
        if len(members) == len(self._members) == 1 and members[0].F is best.F and members[0].G is best.G:
            return optimum  # The algorithm has kept the best individual itself.
        values = _read_ranking_values(members)
        dominates = _read_ranking_values(self._members).get_dominance_matrix(values)
        if values.objectives.shape[1] == 1:
            dominates[:, values.order()[1:]] = False
        if not dominates.any():
            return optimum
        improved = [member for member, row in zip(self._members, dominates, strict=True) if row.any()]
        kept = [member for member, column in zip(members, dominates.T, strict=True) if not column.any()]
        return Population.create(*improved, *kept)


def _read_ranking_values(members: list[Individual]) -> Values:
    """Return the objectives of `members`, with pymoo's total violation as the one constraint."""
    objectives = np.array([member.F for member in members], float).reshape(len(members), -1)
    if not (np.size(members[0].G) or np.size(members[0].H)):
        return Values.of(objectives)
    tolerance = Individual.default_config()["cv_eps"]
    return Values.of(objectives, [np.ravel(member.CV)[0] - tolerance for member in members])
