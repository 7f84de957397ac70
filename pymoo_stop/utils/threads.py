"""Single-threaded linear algebra. On small matrices, the overhead of BLAS threads exceeds their gain."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController


@contextmanager
def limit_to_one_thread() -> Iterator[None]:
    """Make BLAS and OpenMP use one thread. Unlike `threadpool_limits`, it takes microseconds."""
    changed = [(library, count) for library in _get_controller().lib_controllers if (count := library.num_threads) != 1]
    for library, _ in changed:
        library.set_num_threads(1)
    try:
        yield
    finally:
        for library, count in changed:
            library.set_num_threads(count)


@cache
def _get_controller() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  (The controller finds SciPy's BLAS only after it is loaded.)

    return ThreadpoolController()
