"""Which of the individuals that reach `evaluate` may be overwritten.

A user's own evaluations, such as a sensitivity analysis, must not change. So only these count as offspring:

- what `population`, `mate`, `mutate`, `generate` or a swarm's `update` has just returned, if it is unchanged;
- in a loop that uses none of them, whatever that loop evaluates from its second iteration on.

A loop is identified by the lines of code from which it calls `evaluate`.
"""

import sys
from collections.abc import Iterable

from deap_stop.individuals import AnyIndividual

type Site = tuple[tuple[str, int], ...]

_FRAME_COUNT = 5


def get_call_site() -> Site:
    """Return the lines of the user's code through which the current call came."""
    frame = sys._getframe(1)
    lines: list[tuple[str, int]] = []
    while frame.f_back is not None and len(lines) < _FRAME_COUNT:
        frame = frame.f_back
        if not frame.f_globals.get("__name__", "").startswith("deap_stop"):
            lines.append((frame.f_code.co_filename, frame.f_lineno))
    return tuple(lines)


class Offspring:
    """The individuals of one run that are waiting for their evaluation.

    Attributes:
        has_operators: Whether the run creates offspring with the operators of the toolbox.
        was_selected: Whether `select` has been called in this generation.
        was_injected: Whether the injection loop has finished with this generation.
        loop_site: The code that evaluates the offspring.
        consecutive_count: The evaluations since the latest call of an operator or of `select`.
        assigned: By the `id` of an individual, the pending evaluation that will replace it.
        queue: The pending evaluations that replace the next individuals. None leaves one unchanged.
        idle_generation_count: The consecutive generations in which no offspring could be replaced.
    """

    def __init__(self) -> None:
        self.has_operators = False
        self.was_selected = False
        self.was_injected = False
        self.loop_site: Site | None = None
        self.consecutive_count = 0
        self.assigned: dict[int, int] = {}
        self.queue: list[int | None] = []
        self.idle_generation_count = 0
        self._snapshots: dict[int, tuple[AnyIndividual, list[object]]] = {}

    def add(self, individuals: Iterable[AnyIndividual]) -> None:
        """Add `individuals` that have just been created."""
        for individual in individuals:
            self._snapshots[id(individual)] = individual, list(individual)

    def discard_unevaluated(self) -> None:
        """Drop the individuals that were created and never evaluated."""
        self._snapshots.clear()
        self.assigned.clear()

    def __contains__(self, individual: AnyIndividual) -> bool:
        return id(individual) in self._snapshots

    def is_unchanged(self, individual: AnyIndividual) -> bool:
        """Return whether `individual` is waiting, with the genes that it was created with."""
        return individual in self and self._snapshots[id(individual)][1] == list(individual)

    def list_waiting(self) -> list[AnyIndividual]:
        """Return the waiting individuals, in the order of their creation."""
        return [individual for individual, _ in self._snapshots.values()]

    def mark_evaluated(self, individuals: Iterable[AnyIndividual]) -> None:
        """Remove `individuals`, which are being evaluated."""
        for individual in individuals:
            self._snapshots.pop(id(individual), None)
            self.consecutive_count += 1

    def start_generation(self) -> None:
        """Reset the state of one generation."""
        self.idle_generation_count = 0 if self.was_injected else self.idle_generation_count + 1
        self.was_injected = False
        self.was_selected = False
        if not self.has_operators:  # The rest of the first population will not be evaluated.
            self._snapshots.clear()
        self.assigned.clear()
        self.queue.clear()
