"""The contract between a transfer method and whatever hosts it."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from pymoo_stop.core.space import Kind, Space
from pymoo_stop.models.settings import SearchSettings
from pymoo_stop.search.generator import NO_SOURCE, CandidateGenerator
from pymoo_stop.search.sequential import SequentialSearch
from pymoo_stop.search.state import SearchState
from pymoo_stop.sources import kernels
from pymoo_stop.sources.sources import Sources
from pymoo_stop.storage.metadata import Features
from pymoo_stop.transfer.archive import Archive
from pymoo_stop.utils.arrays import Array
from pymoo_stop.utils.validation import MAX_POPULATION, InputError

NUMERIC = frozenset({Kind.REAL, Kind.LOGARITHMIC, Kind.INTEGER, Kind.BINARY})
"""The kinds of variable whose means and distances make sense in the normalized space."""


@dataclass(eq=False)
class Batch:
    """The state of several runs on one target: all that a method may know about it.

    Attributes:
        x: The populations (runs, size, dim), in the normalized space and best first.
        f: One number (runs, size) for each member, lower for better: its value or, with constraints or several
            objectives, its standing in the population.
        evaluations: The evaluations that each run has spent.
        generation: The number of that population, from 0.
        room: The most points that a method may propose for each run.
        rngs: Run r draws from `rngs[r]` only, so that it does not depend on the others.
        archive: Every evaluated point, with its objectives and constraints.
        budget: The evaluations that a run may spend in all, if that is known.
        features: What the user has said of the target task.
        places: The most points that the host's population would take in now.
        in_cma: Whether the host is a CMA-ES.
        can_restart: Whether it would take a proposal's `restart` now.
        can_hide: Whether the host heeds a proposal's `private` and `bar`.
        is_relative: Whether `f` is a standing, which cannot be compared with that of another generation.
        objectives: The members' objectives (runs, size, m).
        is_first: Whether the first generation is still being made, so that `x` is no population yet.

    Examples:
        >>> Batch(np.array([[[0.0], [1.0]]]), np.array([[2.0, 3.0]]), 2, 0, 1, []).mean.tolist()
        [[0.5]]
    """

    x: Array
    f: Array
    evaluations: int
    generation: int
    room: int
    rngs: Sequence[np.random.Generator]
    archive: Archive = field(default_factory=Archive)
    budget: int | None = None
    features: Features = field(default_factory=dict)
    places: int = MAX_POPULATION
    in_cma: bool = False
    can_restart: bool = False
    can_hide: bool = False
    is_relative: bool = False
    objectives: Array | None = None
    is_first: bool = False

    @cached_property
    def _moments(self) -> tuple[Array, Array]:
        return kernels.compute_moments(self.x)

    @property
    def mean(self) -> Array:
        """The populations' means, (runs, dim)."""
        return self._moments[0]

    @property
    def std(self) -> Array:
        """The populations' sample standard deviations, (runs, dim)."""
        return self._moments[1]

    def random(self, *shape: int) -> Array:
        """Return uniform numbers of shape (runs, *shape), each run's from its own stream."""
        return np.array([rng.random(shape or None) for rng in self.rngs])


class Proposal(NamedTuple):
    """Points that a method wants evaluated.

    Attributes:
        x: Shape (runs, count, dim), in the normalized space.
        source: The source (runs, count) that each is credited to, or -1 for none.
        use: Marks the points (runs, count) that are meant; by default all.
        restart: A mean (runs, dim) and a covariance (runs, dim, dim) from which a CMA-ES is to go on.
        private: Marks the runs whose points serve a search of the method's own. Only new best ones among them enter
            the population, so that near copies do not take it over.
        bar: For each run, a value that a point must be below to enter the population at all.

    Examples:
        >>> Proposal(np.full((1, 2, 3), 0.5), np.array([[0, -1]])).used.tolist()
        [[True, True]]
    """

    x: Array
    source: Array
    use: Array | None = None
    restart: tuple[Array, Array] | None = None
    private: Array | None = None
    bar: Array | None = None

    @property
    def used(self) -> Array:
        """`use`, with its default filled in."""
        return np.ones(self.source.shape, dtype=bool) if self.use is None else self.use

    @classmethod
    def for_all(cls, runs: int, x: Array, source: Array) -> Proposal:
        """Propose the same points (count, dim) to each of `runs` runs."""
        return cls(np.tile(x, (runs, 1, 1)), np.tile(source, (runs, 1)))

    @classmethod
    def of_each(cls, x: Sequence[Array], source: Sequence[Array | int]) -> Proposal:
        """Propose to each run its own points (count, dim), of any number, with their source or sources."""
        counts = np.array([len(points) for points in x])
        use = np.arange(counts.max()) < counts[:, None]
        proposal = cls(np.zeros((*use.shape, x[0].shape[1])), np.full(use.shape, NO_SOURCE), use)
        for run, count in enumerate(counts):
            proposal.x[run, :count] = x[run]
            proposal.source[run, :count] = source[run]
        return proposal

    @classmethod
    def of_restart(cls, mean: Array, covariance: Array) -> Proposal:
        """Propose no point, and a new Gaussian to the one run of a CMA-ES."""
        return cls(np.empty((1, 0, len(mean))), np.empty((1, 0), int), restart=(mean[None], covariance[None]))


class Strategy(ABC):
    """A whole transfer method. Each batch of runs gets its own copy, so it may keep state.

    Attributes:
        name: What results call it; by default the name of the class.
        revision: Give it another value when the method's results change, and stored studies will not mix the two.
        kinds: The kinds of variable that it can serve.
        opens: Whether it always takes part in the first generation, and not only when it seeds.
        stepwise: Whether it wants to be asked several times in a generation, with the values so far. It must then
            pace itself, and may spend its half of a known budget at any time.
        reads_archive: False spares the engine from keeping `target.archive`.
        needs_surrogate: Whether it works only in `SurrogateSearch`.
        sources: The earlier runs. It is never empty.

    Examples:
        >>> class Latest(Strategy):
        ...     def propose(self, target):
        ...         return self.opening(target) if target.generation == 0 else None
    """

    name = ""
    revision = ""
    kinds = NUMERIC
    opens = False
    stepwise = False
    reads_archive = True
    needs_surrogate = False
    sources: Sources

    @property
    def is_built_in(self) -> bool:
        """Whether only code of this package computes its points."""
        return type(self).__module__.startswith("pymoo_stop.")

    @property
    def noise_settings(self) -> SearchSettings | None:
        """The settings with which noise is detected and averaged out, or None to leave it to the host."""
        return None

    def start(self, runs: int) -> None:  # noqa: B027
        """Set up the state for `runs` runs."""

    def opening(self, target: Batch) -> Proposal | None:
        """Return the run's first points, when `target.x` may be empty: each source's best point, the latest first."""
        latest = np.arange(len(self.sources))[::-1][: target.room]
        return Proposal.for_all(len(target.rngs), self.sources.best[latest], latest)

    @abstractmethod
    def propose(self, target: Batch) -> Proposal | None:
        """Return points that the host will evaluate in place of offspring, or None."""

    def observe(self, f: Array) -> None:  # noqa: B027
        """Take the numbers (runs, count) of what `propose` returned last: NaN where a point was not evaluated."""

    def ranking(self, target: Batch) -> Array | None:
        """Return a distance (runs, k) to each source, by which seeding ranks them; or None for no ranking."""
        return None

    def guided(self, search: SequentialSearch, features: Features) -> SequentialSearch | None:
        """Return the search that a `SurrogateSearch` should run in place of a fresh one; None to use `propose`."""
        return None

    def create_generator(self, state: SearchState) -> CandidateGenerator | None:
        """Return a generator that replaces `opening`, `propose` and `observe` in the run of `state`, or None."""
        return None

    def describe_refusal(self, space: Space) -> str | None:
        """Return why it does not apply to the variables of `space`, or None if it does."""
        for kind in sorted(set(map(Kind, np.unique(space.kinds).tolist())) - self.kinds):
            return (
                f"The method {self.name or type(self).__name__} does not apply to variables of the kind "
                f"{kind.name.lower()}. Use auto, warm, or the selectors R, H and OC."
            )
        return None

    def create_started_copy(self, sources: Sources, runs: int) -> Self:
        """Return a copy that is ready for `runs` runs with these `sources`."""
        if refusal := self.describe_refusal(sources.space):
            raise InputError(refusal)
        strategy = copy.deepcopy(self)
        strategy.sources = sources
        strategy.start(runs)
        return strategy


def get_strategy_name(strategy: Strategy | None) -> str:
    """Return the name under which `strategy` appears in results."""
    return "N" if strategy is None else strategy.name or type(strategy).__name__


def check_proposal(proposal: Proposal, target: Batch, sources: Sources, *, clips_any: bool = True) -> Proposal:
    """Check `proposal`, and clip it to [0, 1]. Unless `clips_any`, it may exceed that range by 1 at most."""
    runs = len(target.rngs)
    x = np.asarray(proposal.x, float)
    source = np.asarray(proposal.source)
    use = np.asarray(proposal.used)
    if not (x.ndim == 3 and x.shape[::2] == (runs, sources.dim)):
        raise InputError(f"A proposal's x must have shape ({runs}, count, {sources.dim}); got {x.shape}")
    if not (source.shape == use.shape == x.shape[:2] and source.dtype.kind == "i" and use.dtype == bool):
        raise InputError(f"A proposal's source (integers) and use (booleans) must have shape {x.shape[:2]}")
    if x.shape[1] > target.room and use.sum(axis=1).max() > target.room:
        raise InputError(f"A proposal may use at most target.room = {target.room} points for each run")
    if np.isnan(x).any() or source.max(initial=NO_SOURCE) >= len(sources):
        raise InputError(f"A proposal must hold no NaN, and name sources below {len(sources)}")
    if not clips_any and np.abs(x[use] - 0.5).max(initial=0) > 1.5:
        raise InputError(
            f"A proposal's x must be in the normalized space, not in the problem's coordinates; got values from "
            f"{x[use].min():.6g} to {x[use].max():.6g}"
        )
    return proposal._replace(x=np.minimum(np.maximum(x, 0.0), 1.0), source=source, use=use)
