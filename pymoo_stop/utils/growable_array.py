"""An append-only array."""

import numpy as np

from pymoo_stop.utils.arrays import Array

_MIN_CAPACITY = 256


class GrowableArray:
    """Rows of shape `row_shape` with amortized constant-time append. Rows never change, so views stay valid."""

    def __init__(self, *row_shape: int) -> None:
        self._buffer = np.empty((0, *row_shape))
        self._row_count = 0

    def __len__(self) -> int:
        return self._row_count

    def append(self, rows: Array) -> None:
        """Append a copy of `rows`."""
        end = self._row_count + len(rows)
        if end > len(self._buffer):
            buffer = np.empty((max(2 * end, _MIN_CAPACITY), *self._buffer.shape[1:]))  # Pages are mapped on use.
            buffer[: self._row_count] = self.rows
            self._buffer = buffer
        self._buffer[self._row_count : end] = rows
        self._row_count = end

    @property
    def rows(self) -> Array:
        """A view of all rows."""
        return self._buffer[: self._row_count]

    def __getstate__(self) -> dict[str, object]:
        return {"_buffer": self.rows, "_row_count": self._row_count}
