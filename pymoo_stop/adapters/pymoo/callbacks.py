"""Several callbacks at once."""

from collections.abc import Callable

from pymoo.core.algorithm import Algorithm
from pymoo.core.callback import Callback


class Callbacks(Callback):
    """Calls several callbacks in turn. Unlike pymoo's `CallbackCollection`, it also calls their `notify`.

    Args:
        *callbacks: pymoo's callbacks, or functions of the algorithm.

    Examples:
        >>> Callbacks(print, print)("generation")
        generation
        generation
    """

    def __init__(self, *callbacks: Callable[[Algorithm], object]) -> None:
        super().__init__()
        self.callbacks = callbacks

    def update(self, algorithm: Algorithm) -> None:
        """Call each one."""
        for callback in self.callbacks:
            callback(algorithm)
