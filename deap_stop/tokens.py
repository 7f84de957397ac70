"""The token that an individual carries, which names its run. Clones share it."""

from typing import NamedTuple

from deap_stop.individuals import TOKEN_ATTRIBUTE, AnyIndividual
lazy from deap_stop.toolbox_run import ToolboxRun


class Checkpoint(NamedTuple):
    """The content of a pickled token: the `run_id`, the position of its log, and its population `size`."""

    run_id: str
    point_count: int
    generation_count: int
    evaluation_count: int
    size: int


class RunToken:
    """Refers to `run`. In a pickle it is a tuple of an ID and four counts, which loads without this package."""

    def __init__(self, run: ToolboxRun) -> None:
        self.run = run

    def __deepcopy__(self, memo: dict[int, object]) -> RunToken:
        return self

    def __reduce__(self) -> tuple[type, tuple[list[object]]]:
        return tuple, (list(self.run.get_checkpoint()),)


def get_token(individual: AnyIndividual) -> RunToken | Checkpoint | None:
    """Return the token of `individual`."""
    token = getattr(individual, TOKEN_ATTRIBUTE, None)
    if isinstance(token, tuple):
        return Checkpoint(*token) if len(token) == len(Checkpoint._fields) else None
    return token
