"""Single-precision functions for kernels. Unlike those of the C library, a loop over them vectorizes."""

import math
from collections.abc import Callable

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from pymoo_stop.utils.arrays import Array
from pymoo_stop.utils.jit import jit_inline

_MANTISSA_BITS = np.int32(23)
_SQRT_HALF_BITS = np.float32(math.sqrt(0.5)).view(np.int32)


def _fit_polynomial(function: Callable[[Array], Array], degree: int, low: float, high: float) -> tuple[np.float32, ...]:
    series = Chebyshev.interpolate(function, degree, domain=[low, high])
    return tuple(series.convert(kind=Polynomial).coef.astype(np.float32))


_L = _fit_polynomial(lambda r: np.log2(1 + r) / r, 6, math.sqrt(0.5) - 1, math.sqrt(2) - 1)
_E = _fit_polynomial(lambda r: np.expm1(math.log(2) * r) / r, 3, -0.5, 0.5)


@jit_inline
def compute_log2(x: np.float32) -> np.float32:
    """Return the binary logarithm of a positive normal number, with a relative error below 1e-5."""
    bits = np.float32(x).view(np.int32)
    exponent = np.int32(np.int32(bits - _SQRT_HALF_BITS) >> _MANTISSA_BITS)
    r = np.int32(bits - np.int32(exponent << _MANTISSA_BITS)).view(np.float32) - np.float32(1)
    tail = _L[3] + r * (_L[4] + r * (_L[5] + r * _L[6]))
    return np.float32(exponent) + r * (_L[0] + r * (_L[1] + r * (_L[2] + r * tail)))


@jit_inline
def compute_exp2(x: np.float32) -> np.float32:
    """Return 2 to the power of `x`, between -126 and 126, with a relative error below 1e-5."""
    exponent = np.rint(x)
    r = x - exponent
    power = np.float32(np.float32(1) + r * (_E[0] + r * (_E[1] + r * (_E[2] + r * _E[3]))))
    return np.int32(power.view(np.int32) + np.int32(np.int32(exponent) << _MANTISSA_BITS)).view(np.float32)
