"""What transfer did in one run."""

from typing import NamedTuple

from pymoo_stop.utils.arrays import Array


class TransferEvent(NamedTuple):
    """One transferred point.

    Attributes:
        generation: The generation in which it was evaluated, from 0.
        evaluations: The number of evaluations before it.
        source: The index in the knowledge base of the run that it is credited to, or -1 for none.
        x: The point, in the problem's own coordinates.
        f: Its value, or the list of its objectives.
        survived: Whether it was in the population after that generation.
        name: The name of that run, or an empty string.
        violation: The sum of its constraint violations; 0 if it is feasible.
        generator: The name of the method, or of the generator of `auto`, that proposed it.

    Examples:
        >>> import pymoo_stop as stop
        >>> from pymoo.algorithms.soo.nonconvex.ga import GA
        >>> result = stop.minimize(stop.get_problem("stop5", k=2), GA(10), ("n_gen", 1), seed=1, quiet=True)
        >>> result.data["transfer"][0].name in ("source 0", "source 1")
        True
    """

    generation: int
    evaluations: int
    source: int
    x: Array
    f: float | list[float]
    survived: bool
    name: str
    violation: float = 0.0
    generator: str = ""


class TransferLog(list[TransferEvent]):
    """The events of one run, in order. `pandas.DataFrame(log)` makes a table of them.

    Examples:
        >>> import pymoo_stop as stop
        >>> from pymoo.algorithms.soo.nonconvex.ga import GA
        >>> result = stop.minimize(stop.get_problem("stop5", k=2), GA(10), ("n_gen", 1), seed=1, quiet=True)
        >>> [event.generation for event in result.data["transfer"]][:2]
        [0, 0]
    """

    def __deepcopy__(self, memo: dict[int, object]) -> TransferLog:
        return TransferLog(self)  # Events do not change, and `save_history` copies the log every generation.
