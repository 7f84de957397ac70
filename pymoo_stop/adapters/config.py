"""A user's options for transfer, validated when they are given."""

import warnings
from collections.abc import Callable, Container
from dataclasses import dataclass

import numpy as np

from pymoo_stop.core.evaluation_log import EvaluationLog
from pymoo_stop.core.space import Space
from pymoo_stop.core.variables import Variables, check_variables
from pymoo_stop.methods.names import MethodLike, get_strategy
from pymoo_stop.search.state import SearchState
from pymoo_stop.sources.sources import Sources, check_align
from pymoo_stop.storage.knowledge_base import KnowledgeBase
from pymoo_stop.storage.metadata import Features, check_features
from pymoo_stop.storage.run_storage import RunStorage
from pymoo_stop.transfer.active_method import ActiveMethod
from pymoo_stop.transfer.method import Method
from pymoo_stop.transfer.seeding import PILOT_GENERATIONS
from pymoo_stop.utils.files import PathLike
from pymoo_stop.utils.text import escape_control_characters
from pymoo_stop.utils.validation import InputError
from pymoo_stop.utils.workers import check_workers


class UnmatchedOptions(UserWarning):
    """The best point of a source has a categorical option that the target lacks."""


class UnknownFeatures(UserWarning):
    """The target has a feature that no source has."""


class TransferUnused(UserWarning):
    """Transfer or recording was requested, and did not happen."""


def warn_unused(message: str) -> None:
    """Issue a `TransferUnused` warning with `message`."""
    warnings.warn(message, TransferUnused, stacklevel=3)


def check_noisy(noisy: object) -> bool | None:
    """Return the argument `noisy`, which is a bool or None."""
    if not isinstance(noisy, bool | None):
        raise InputError(f"noisy must be True, False or None; got {noisy!r:.60}")
    return noisy


@dataclass(frozen=True)
class TransferConfig:
    """A `method`, the `storage` of its sources, their alignment, and the target's `features` and `variables`."""

    method: Method
    storage: RunStorage | None
    align: str | None
    features: Features
    variables: Variables | None = None
    worker_count: int | None = None
    """The number of points that are evaluated at once, or None to infer it."""
    is_noisy: bool | None = None
    """Whether the problem is noisy, or None to check that."""

    @classmethod
    def from_options(
        cls,
        method: MethodLike,
        knowledge_base: KnowledgeBase | PathLike | None,
        *,
        align: str | None = None,
        features: Features | None = None,
        variables: Variables | None = None,
        seeds: bool = False,
        injects: bool = True,
        pilot: int = PILOT_GENERATIONS,
        workers: int | None = None,
        noisy: bool | None = None,
    ) -> TransferConfig:
        """Validate the arguments of a public function."""
        if isinstance(method, KnowledgeBase):
            raise InputError("The method comes first; give the knowledge base as knowledge_base=")
        storage = None if knowledge_base is None else RunStorage(knowledge_base)
        usage = Method(get_strategy(method), seeds, injects, pilot)
        return cls(
            usage,
            storage,
            check_align(align),
            check_features(features),
            check_variables(variables),
            check_workers(workers),
            check_noisy(noisy),
        )

    def load_sources(
        self,
        space: Space,
        get_default: Callable[[], KnowledgeBase] = KnowledgeBase,
        excluded_ids: Container[str] = (),
    ) -> Sources | None:
        """Return the sources in `space` without `excluded_ids`, or None if there is nothing to transfer.

        Without `storage`, the knowledge base is `get_default()`.
        """
        if self.method.strategy is None:
            return None
        knowledge_base = get_default() if self.storage is None else self.storage.load()
        sources = Sources.of(knowledge_base, space, self.align, excluded_ids)
        if sources.option_mismatch:
            warnings.warn(escape_control_characters(sources.option_mismatch), UnmatchedOptions, stacklevel=2)
        if description := sources.describe_unknown_features(self.features):
            warnings.warn(escape_control_characters(description), UnknownFeatures, stacklevel=2)
        return None if sources.is_empty and not (self.is_noisy and self.method.strategy.noise_settings) else sources

    def start_method(
        self, sources: Sources | None, log: EvaluationLog, rng: np.random.Generator, *, has_surrogate: bool = False
    ) -> ActiveMethod | None:
        """Start the method with `sources` in the run of `log`. Return None if there is nothing to transfer."""
        strategy = self.method.strategy
        if strategy is not None and strategy.needs_surrogate and not has_surrogate:
            raise InputError(f"The method {strategy.name} works only in SurrogateSearch")
        if strategy is None or sources is None:
            return None
        return ActiveMethod(self.method, strategy, SearchState(log, sources, self.features, rng), self.is_noisy)
