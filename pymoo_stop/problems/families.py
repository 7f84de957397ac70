"""Task families: a function of z = x - optimum, and a box."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from functools import lru_cache

import numpy as np

from pymoo_stop.problems import kernels
from pymoo_stop.problems.bending import Bending
from pymoo_stop.utils.arrays import Array, as_float_array, copy_read_only
from pymoo_stop.utils.validation import InputError, create_choice_error, find_choice, normalize_name


@dataclass(frozen=True)
class Compiled:
    """The function of a built-in family."""

    code: int

    def __post_init__(self) -> None:
        if self.code not in kernels.CODES:
            raise InputError(f"No compiled family has the code {self.code!r}; add it to problems/kernels.py")

    def __call__(self, z: Array) -> Array:
        return kernels.evaluate_points(self.code, np.ascontiguousarray(z), copy_read_only(np.zeros(z.shape[1])), 1.0)


@dataclass(frozen=True)
class Family:
    """A function that can be shifted to any optimum in the box [lower, upper]^d.

    Args:
        name: What problems and results call it.
        function: Maps offsets z = x - optimum, of shape (n, d), to n values, and is lowest at z = 0.
        lower: The lower bound of every variable.
        upper: The upper bound.
        constraints: Maps z to inequalities (n, m), which are at most 0 at z = 0. `function` then only needs to be
            lowest at z = 0 among the feasible points.
        noise: The width of the uniform noise that is added to each evaluation.
        precise: Whether sources are recorded in double precision, which a very thin valley needs.

    Examples:
        >>> Family("cone", lambda z: np.abs(z).sum(axis=1), -10, 10).width
        20.0
    """

    name: str
    function: Callable[[Array], Array]
    lower: float
    upper: float
    _: KW_ONLY
    constraints: Callable[[Array], Array] | None = None
    noise: float = 0.0
    precise: bool = False

    def __post_init__(self) -> None:
        if not (isinstance(self.name, str) and callable(self.function) and callable(self.constraints or len)):
            raise InputError("A family is Family(name, function, lower, upper), with functions of z")
        sides = as_float_array("The bounds of a family", [self.lower, self.upper])
        if not (sides.shape == (2,) and -np.inf < sides[0] < sides[1] < np.inf):
            raise InputError(f"Family {self.name}: lower and upper must be two finite numbers, lower < upper")

    @property
    def width(self) -> float:
        """The side of the bounds."""
        return float(self.upper - self.lower)

    @property
    def compiled(self) -> bool:
        """Whether the family is built in, bent or not."""
        function = self.function
        return function.base.compiled if isinstance(function, Bent) else isinstance(function, Compiled)

    def values(self, x: Array, optimum: Array, scale: float = 1.0) -> Array:
        """Evaluate at z = scale (x - optimum), without noise. x has shape (n, d)."""
        if isinstance(self.function, Compiled):
            return kernels.evaluate_points(self.function.code, x, optimum, scale)
        f = as_float_array(f"The result of family {self.name}", self.function(scale * (x - optimum)))
        if f.shape not in ((len(x),), (len(x), 1)):
            raise InputError(
                f"Family {self.name} must map z of shape {x.shape} to {len(x)} values, "
                f"for example by summing over axis=-1; it returned shape {f.shape}"
            )
        return f.reshape(-1)

    def compute_constraints(self, z: Array) -> Array:
        """Return the constraints (n, m) at the offsets `z`; without any, m is 0."""
        if self.constraints is None:
            return np.empty((len(z), 0))
        g = as_float_array(f"The constraints of family {self.name}", self.constraints(z.copy()))
        if g.ndim not in (1, 2) or len(g) != len(z):
            raise InputError(
                f"The constraints of family {self.name} must map z {z.shape} to ({len(z)}, m); got {g.shape}"
            )
        return g.reshape(len(z), -1)

    def check_unconstrained(self) -> None:
        """Raise if the family has constraints, which bending does not transform."""
        if self.constraints is not None:
            raise InputError(f"The family {self.name} has constraints, and cannot be bent")

    def evaluate_unbounded(self, z: Array) -> Array:
        """Evaluate anywhere. A user's function is asked only within its bounds; the excess is squared."""
        if self.compiled:
            return self.function(z)
        inside = np.clip(z, -self.width / 2, self.width / 2)
        return self.values(inside, np.zeros(z.shape[1])) + ((z - inside) ** 2).sum(axis=1)

    def bent(self, *, xi: float = 1, psi: float = 1, upsilon: float = 1, varpi: float = 1) -> Family:
        """Return this family seen through the bending map, and moved so that its optimum is at z = 0.

        Args:
            xi: As in `Bending`.
            psi: As in `Bending`.
            upsilon: As in `Bending`.
            varpi: As in `Bending`.

        Returns:
            The bent family.

        Examples:
            >>> get_family("sphere").bent().name
            'bent-sphere'
        """
        self.check_unconstrained()
        bending = Bending(xi=xi, psi=psi, upsilon=upsilon, varpi=varpi, length=self.width)
        name = f"bent-{self.name}{bending.label}"
        return Family(name, Bent(self, bending), self.lower, self.upper, noise=self.noise, precise=True)


@dataclass(frozen=True)
class Bent:
    """The function of a bent family."""

    base: Family
    bending: Bending

    def __call__(self, z: Array) -> Array:
        return self.base.evaluate_unbounded(self.bending.forward(z + _find_bent_optimum(self.bending, z.shape[1])))


@lru_cache(maxsize=64)
def _find_bent_optimum(bending: Bending, dim: int) -> Array:
    return bending.optimum(dim)


def _create_built_in(name: str, code: int, half_width: float, noise: float = 0.0) -> Family:
    return Family(name, Compiled(code), -half_width, half_width, noise=noise, precise=code == kernels.CIGAR)


PAPER_FAMILIES = (
    _create_built_in("sphere", kernels.SPHERE, 100),
    _create_built_in("ellipsoid", kernels.ELLIPSOID, 50),
    _create_built_in("schwefel", kernels.SCHWEFEL, 30),
    _create_built_in("quartic", kernels.QUARTIC, 5, noise=1.0),
    _create_built_in("ackley", kernels.ACKLEY, 32),
    _create_built_in("rastrigin", kernels.RASTRIGIN, 10),
    _create_built_in("griewank", kernels.GRIEWANK, 200),
    _create_built_in("levy", kernels.LEVY, 20),
)
FAMILIES = {
    family.name: family
    for family in (
        *PAPER_FAMILIES,
        _create_built_in("rosenbrock", kernels.ROSENBROCK, 50),
        _create_built_in("weierstrass", kernels.WEIERSTRASS, 0.5),
        _create_built_in("schwefel-2.26", kernels.SCHWEFEL_226, 500),
        _create_built_in("cigar", kernels.CIGAR, 5),
    )
}


def find_family(name: str) -> Family | None:
    """Return the built-in family, or `bent-` one, that `name` spells, if any."""
    spelled = normalize_name(name)
    base = spelled.removeprefix("bent")
    found = find_choice("schwefel" if base == "schwefel2.2" else base, FAMILIES)
    if found is None:
        return None
    return FAMILIES[found] if base == spelled else FAMILIES[found].bent()


def get_family(family: str | Family) -> Family:
    """Look a family up.

    Args:
        family: A name such as "ackley" or "bent-ackley". A `Family` is returned as it is.

    Returns:
        The family.

    Examples:
        >>> get_family("Ackley").upper
        32
    """
    if isinstance(family, Family):
        return family
    if isinstance(family, str) and (found := find_family(family)):
        return found
    others = "; bent-NAME for any of them; a Family of your own; or, in generate, onemax, leading-ones, trap and tsp"
    raise create_choice_error("family", family, FAMILIES, others)
