"""A bounded store for what depends on the sources alone."""

from collections.abc import Callable, Hashable
from typing import Any

CACHE_BYTES = 1_200_000_000  # Enough for any one selector at k = 1,000 and d = 50.


class Cache:
    """Holds up to `limit` bytes of statistics, by kind and generation, plus the latest result.

    When it is full, other kinds go first, oldest first. A kind that overflows it alone keeps its
    earliest entries: every run passes through the generations in order, so dropping the oldest
    would drop each entry just before its next use.
    """

    def __init__(self, limit: int = CACHE_BYTES) -> None:
        self.limit = limit
        self.size = 0
        self._kinds: dict[Hashable, dict[Hashable, Any]] = {}
        self._latest: tuple[Hashable, Any] = (None, None)

    def get_or_compute[T](self, kind: Hashable, key: Hashable, compute: Callable[[], T]) -> T:
        """Return the stored result, or compute it."""
        entries = self._kinds.get(kind, {})
        if key in entries:
            return entries[key]
        if self._latest[0] == (kind, key):
            return self._latest[1]
        self._latest = (None, None)
        value = compute()
        size = _count_bytes(value)
        for other in [other for other in self._kinds if other != kind]:
            if self.size + size > self.limit:
                self.size -= sum(map(_count_bytes, self._kinds.pop(other).values()))
        if self.size + size <= self.limit:
            self._kinds.setdefault(kind, {})[key] = value
            self.size += size
        else:
            self._latest = ((kind, key), value)
        return value

    def __reduce__(self) -> tuple[type, tuple[int]]:
        return Cache, (self.limit,)


def _count_bytes(value: Any) -> int:
    return sum(map(_count_bytes, value)) if isinstance(value, tuple | list) else getattr(value, "nbytes", 0) + 200
