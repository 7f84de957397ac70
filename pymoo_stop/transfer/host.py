"""The interface through which the injection loop reaches a host."""

from abc import ABC, abstractmethod

from pymoo_stop.search.state import HostState
from pymoo_stop.utils.arrays import Array


class HostAdapter(ABC):
    """The offspring of one generation of a host, before they are evaluated. Points are codes, not normalized."""

    @abstractmethod
    def get_state(self) -> HostState:
        """Return what the host can do now."""

    def encode(self, x: Array) -> Array:
        """Return the points `x` as the host would evaluate them, after its rounding and its repairs."""
        return x

    def evaluate(self, ids: list[int], x: Array) -> None:
        """Evaluate the points `x`, and tell the loop under `ids`. It is called only if the state `can_evaluate`."""
        raise NotImplementedError

    @abstractmethod
    def insert(self, ids: list[int], x: Array) -> None:
        """Replace offspring by the points `x`. Those of `ids` that `evaluate` has received keep their values."""

    def set_distribution(self, mean: Array, covariance: Array) -> None:
        """Sample from this Gaussian from now on. It is called only if the state `can_restart`."""
        raise NotImplementedError
