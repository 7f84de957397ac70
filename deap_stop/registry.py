"""Assigns the calls of a toolbox to runs. DEAP has no run object, and one toolbox may serve many runs at once.

- `toolbox.population` starts a run, and so does a new strategy. Individuals carry the token of their run.
- A group belongs to the run of most of its members, so migrants join the island at which they arrive.
- Individuals without a token start a run, unless a loop has built them as its offspring. If the previous run continues
  before the new one has offspring, they were immigrants, and count for the previous run.
"""

from collections import Counter
from collections.abc import Mapping, Sequence

from deap_stop.individuals import AnyIndividual
from deap_stop.offspring import Site
from deap_stop.options import Options
from deap_stop.repairs import Function
from deap_stop.tokens import Checkpoint, RunToken, get_token
from deap_stop.toolbox_run import ToolboxRun
from pymoo_stop.adapters.config import TransferConfig


class RunRegistry:
    """The runs of one toolbox with these `functions`, for as long as its `options` and its objective stay the same."""

    def __init__(self, options: Options, functions: Mapping[str, Function]) -> None:
        self.options = options
        self.functions = dict(functions)
        """The user's functions. A run that holds this very dict belongs to this registry."""
        self.current: ToolboxRun | None = None
        self._previous: ToolboxRun | None = None
        self._restored: dict[Checkpoint, ToolboxRun] = {}

    def start_run(self, options: Options | None = None, seeding: TransferConfig | None = None) -> ToolboxRun:
        """Start a run with these `options` and this `seeding`."""
        if self.current is not None and self.current.is_confirmed:
            self._previous = self.current
        self.current = ToolboxRun(options or self.options, self.functions, seeding)
        return self.current

    def find_parent_run(self, individuals: Sequence[AnyIndividual]) -> ToolboxRun | None:
        """Return the run of `individuals` that are being selected or varied. That may resume a checkpoint."""
        token = _get_majority_token(individuals)
        current = self.current
        # One or two unpickled individuals are migrants if a run is in progress.
        if isinstance(token, Checkpoint) and (len(individuals) > 2 or current is None or not current.evaluation_count):
            if token not in self._restored:
                if current is None or current.get_checkpoint() != token:
                    current = self.start_run()
                    current.restore_checkpoint(token, individuals)
                self._restored = {token: current}
            return self._switch_run(self._restored[token])
        run = self._get_run(token) or current
        return run and self._switch_run(run)

    def find_evaluated_run(self, individuals: Sequence[AnyIndividual], site: Site) -> ToolboxRun:
        """Return the run of `individuals` that the code at `site` is evaluating."""
        run = self._get_run(_get_majority_token(individuals))
        if run is not None:
            return self._switch_run(run)
        current = self.current
        if current is None or current.strategy is not None or current.offspring.has_operators:
            return self.start_run()
        could_vary = "mate" in self.functions or "mutate" in self.functions
        offspring = current.offspring
        continues = not current.generation_count or offspring.was_selected or site == offspring.loop_site
        return current if continues or (offspring.loop_site is None and not could_vary) else self.start_run()

    def confirm_if_large(self, run: ToolboxRun) -> None:
        """Confirm `run` if it has too many points to be a stray call, or a few immigrants."""
        if run.evaluation_count >= max(2, self._previous.size / 2 if self._previous else 0):
            run.confirm_run()

    def _get_run(self, token: object) -> ToolboxRun | None:
        return token.run if isinstance(token, RunToken) and token.run.functions is self.functions else None

    def _switch_run(self, run: ToolboxRun) -> ToolboxRun:
        current = self.current
        if current is not None and current is not run and run is self._previous and not current.is_confirmed:
            run.absorb_run(current)
        self.current = run
        return run


def _get_majority_token(individuals: Sequence[AnyIndividual]) -> RunToken | Checkpoint | None:
    if len(individuals) <= 2:
        return get_token(individuals[0]) or get_token(individuals[-1])
    counts = Counter(filter(None, map(get_token, individuals)))
    return counts.most_common(1)[0][0] if counts else None
