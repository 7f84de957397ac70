"""The built-in families as compiled functions of one point z = x - optimum.

Each is 0 at z = 0, and is written so that it does not cancel there. Every cosine goes through
`compute_sin2`, a polynomial that the compiler vectorizes.
"""

import math

import numpy as np

from pymoo_stop.utils.arrays import Array
from pymoo_stop.utils.jit import jit, jit_inline

SPHERE, ELLIPSOID, SCHWEFEL, QUARTIC, ACKLEY, RASTRIGIN, GRIEWANK, LEVY = range(8)
ROSENBROCK, WEIERSTRASS, SCHWEFEL_226, CIGAR = range(8, 12)
CODES = range(12)

SCHWEFEL_226_OPTIMUM = 420.9687463599821
_SCHWEFEL_226_DEPTH = SCHWEFEL_226_OPTIMUM * math.sin(math.sqrt(SCHWEFEL_226_OPTIMUM))
_SATURATION = 1e300
_S = (  # The Chebyshev approximation of sin(πr) / r as a polynomial in r², for r from -1/2 to 1/2.
    *(3.1415926535897927, -5.1677127800497855, 2.5501640398618677, -0.599264528825224),
    *(0.08214587881631043, -0.0073703643265304155, 0.0004659870158043378, -2.113362735205297e-05),
)


@jit_inline
def compute_sin2(t: float) -> float:
    """Return sin²(πt), with an error below 1e-15."""
    r = t - np.rint(t)
    s = r * r
    q = s * s  # Estrin's scheme has half the latency of Horner's.
    sine = r * (_S[0] + s * _S[1] + q * (_S[2] + s * _S[3] + q * (_S[4] + s * _S[5] + q * (_S[6] + s * _S[7]))))
    return sine * sine


@jit_inline
def _evaluate_sphere(z: Array) -> float:
    total = 0.0
    for j in range(z.size):
        total += z[j] * z[j]
    return total


@jit_inline
def _evaluate_ellipsoid(z: Array) -> float:
    total = 0.0
    for j in range(z.size):
        total += (z.size - j) * z[j] * z[j]
    return total


@jit_inline
def _evaluate_schwefel(z: Array) -> float:
    """Schwefel 2.2. A product above 1e300 grows on with its logarithm: finite, and in the same order."""
    total = 0.0
    product = 1.0
    for j in range(z.size):
        total += abs(z[j])
        product *= abs(z[j])
    if z.size <= 128 and product < _SATURATION:
        return total + product
    logarithm = 0.0
    for start in range(0, z.size, 16):
        block_product = 1.0
        for j in range(start, min(start + 16, z.size)):
            block_product *= min(abs(z[j]), 1e18)
        logarithm += np.log(block_product)
    excess = logarithm - math.log(_SATURATION)
    return total + (_SATURATION * (1.0 + excess) if excess > 0.0 else math.exp(logarithm))


@jit_inline
def _evaluate_quartic(z: Array) -> float:
    total = 0.0
    for j in range(z.size):
        square = z[j] * z[j]
        total += (j + 1) * square * square
    return total


@jit_inline
def _sum_squares_and_ripples(z: Array) -> tuple[float, float]:
    """Return the sums of z² and of 1 - cos(2πz)."""
    squares = ripples = 0.0
    for j in range(z.size):
        squares += z[j] * z[j]
        ripples += compute_sin2(z[j])
    return squares, 2.0 * ripples


@jit_inline
def evaluate_ackley(z: Array, extra_count: int) -> float:
    """Return Ackley's function, whose means may divide by `extra_count` more variables than there are."""
    count = z.size + extra_count
    squares, ripples = _sum_squares_and_ripples(z)
    return -20.0 * math.expm1(-0.2 * math.sqrt(squares / count)) - math.e * math.expm1(-(ripples + extra_count) / count)


@jit_inline
def _evaluate_griewank(z: Array) -> float:
    product = 1.0
    for j in range(z.size):
        product *= 1.0 - 2.0 * compute_sin2(z[j] / (2.0 * math.pi * math.sqrt(j + 1.0)))
    return _evaluate_sphere(z) / 4000.0 + max(1.0 - product, 0.0)


@jit_inline
def _evaluate_levy(z: Array) -> float:
    last = 0.25 * z[z.size - 1]
    total = compute_sin2(0.25 * z[0]) + last * last * (1.0 + compute_sin2(2.0 * last))
    for j in range(z.size - 1):
        w = 0.25 * z[j]
        total += w * w * (1.0 + 10.0 * compute_sin2(w + 1.0 / math.pi))
    return total


@jit_inline
def _evaluate_rosenbrock(z: Array) -> float:
    total = 0.0 if z.size > 1 else z[0] * z[0]
    for j in range(z.size - 1):
        bend = z[j] * (z[j] + 2.0) - z[j + 1]
        total += 100.0 * bend * bend + z[j] * z[j]
    return total


@jit_inline
def _evaluate_weierstrass(z: Array) -> float:
    total = 0.0
    height = 2.0
    frequency = 1.0
    for _ in range(21):
        for j in range(z.size):
            total += height * compute_sin2(frequency * z[j])
        height = 0.5 * height
        frequency = 3.0 * frequency
    return total


@jit_inline
def _evaluate_schwefel_226(z: Array) -> float:
    """Schwefel 2.26. It has deeper minima outside ±500, so there it is clipped and the excess squared."""
    total = 0.0
    for j in range(z.size):
        free = z[j] + SCHWEFEL_226_OPTIMUM
        x = min(max(free, -500.0), 500.0)
        sine = 2.0 * compute_sin2(math.sqrt(abs(x)) / (2.0 * math.pi) + 0.25) - 1.0
        total += max(_SCHWEFEL_226_DEPTH - x * sine, 0.0) + (free - x) * (free - x)
    return total


@jit_inline
def _evaluate_cigar(z: Array) -> float:
    total = 0.0
    for j in range(1, z.size):
        total += z[j] * z[j]
    return z[0] * z[0] + 1e6 * total


@jit_inline
def evaluate_point(code: int, z: Array) -> float:
    """Evaluate family `code`."""
    if code == SPHERE:
        return _evaluate_sphere(z)
    if code == ELLIPSOID:
        return _evaluate_ellipsoid(z)
    if code == SCHWEFEL:
        return _evaluate_schwefel(z)
    if code == QUARTIC:
        return _evaluate_quartic(z)
    if code == ACKLEY:
        return evaluate_ackley(z, 0)
    if code == RASTRIGIN:
        squares, ripples = _sum_squares_and_ripples(z)
        return squares + 10.0 * ripples
    if code == GRIEWANK:
        return _evaluate_griewank(z)
    if code == LEVY:
        return _evaluate_levy(z)
    if code == ROSENBROCK:
        return _evaluate_rosenbrock(z)
    if code == WEIERSTRASS:
        return _evaluate_weierstrass(z)
    if code == SCHWEFEL_226:
        return _evaluate_schwefel_226(z)
    if code == CIGAR:
        return _evaluate_cigar(z)
    return np.nan


@jit
def evaluate_tasks(codes: Array, optima: Array, scales: Array, x: Array) -> Array:
    """Evaluate, for each task, the family of its code at z = scale (x - optimum). x has shape (tasks, n, dim)."""
    task_count, count, dim = x.shape
    f = np.empty((task_count, count))
    z = np.empty(dim)
    for task in range(task_count):
        code, scale = codes[task], scales[task]
        for i in range(count):
            for j in range(dim):
                z[j] = scale * (x[task, i, j] - optima[task, j])
            f[task, i] = evaluate_point(code, z)
    return f


def evaluate_points(code: int, x: Array, optimum: Array, scale: float) -> Array:
    """Evaluate family `code` at z = scale (x - optimum), for each row of `x`."""
    return evaluate_tasks(np.array([code]), optimum[None], np.array([scale], float), x[None])[0]


@jit
def evaluate_packed(code: int, x: bytes, optimum: Array) -> float:
    """Evaluate one point that is given as packed doubles, the fastest conversion of a list."""
    values = np.frombuffer(x, np.float64)
    z = np.empty(optimum.size)
    for j in range(z.size):
        z[j] = values[j] - optimum[j]
    return evaluate_point(code, z)
