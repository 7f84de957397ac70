"""Random number generators that are identified by labels, and scoped seeding of the global generators."""

import hashlib
import random
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

_GLOBAL_STATE_LOCK = threading.RLock()


def create_rng(*labels: int | str | bytes) -> np.random.Generator:
    """Return a generator that depends only on `labels`, on any machine and in any process."""
    digest = hashlib.sha256(repr(labels).encode()).digest()
    return np.random.Generator(np.random.PCG64(int.from_bytes(digest, "little")))


@contextmanager
def seed_global_generators(rng: np.random.Generator) -> Iterator[None]:
    """Seed `random` and `numpy.random` from `rng`, and restore their states on exit. DEAP and pycma use them."""
    with _GLOBAL_STATE_LOCK:
        python_state = random.getstate()
        numpy_state = np.random.get_state()
        random.seed(int(rng.integers(2**63)))
        np.random.seed(int(rng.integers(2**32)))
        try:
            yield
        finally:
            random.setstate(python_state)
            np.random.set_state(numpy_state)
