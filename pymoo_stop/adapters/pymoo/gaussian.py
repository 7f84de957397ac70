"""Every use of what pycma does not promise to keep: the Gaussian of a running CMA-ES."""

from typing import Any

import numpy as np
from pymoo.core.algorithm import Algorithm

from pymoo_stop.adapters.pymoo.internals import get_cma_options, is_pymoo_class
from pymoo_stop.engine.valley import Jump
from pymoo_stop.methods.warm_start import split_covariance
from pymoo_stop.utils.arrays import Array
from pymoo_stop.utils.validation import InputError


def get_pycma_state(algorithm: Algorithm) -> Any:
    """Return pycma's object for the current restart; None once the search has ended, or in a restored checkpoint."""
    if not is_pymoo_class(algorithm, "CMAES"):
        return algorithm.es
    frame = getattr(getattr(algorithm, "es", None), "gi_frame", None)
    if frame is not None and "es" not in frame.f_locals:
        raise RuntimeError("This version of pymoo keeps pycma's state elsewhere; pymoo-stop needs pymoo 0.6.x")
    return None if frame is None else frame.f_locals["es"]


def report_replaced_sample(algorithm: Algorithm, slot: int, sample: Array, x: Array) -> None:
    """Tell pycma that `x` replaces the `sample` at `slot`. It shortens the step to a point that it did not sample."""
    es = get_pycma_state(algorithm)
    if es is None or not isinstance(getattr(algorithm, "next_X", []), list):  # CMAES evaluates its final mean alone.
        return
    normalized = algorithm.norm.forward(x)
    _replace_unrounded(es, [algorithm.norm.forward(sample)], [normalized])
    if is_pymoo_class(algorithm, "CMAES"):  # It sends only values to pycma, which keeps `next_X`.
        algorithm.next_X[slot] = normalized = np.clip(normalized, *algorithm.options["bounds"])
    # Unless it is listed as injected, a bad point gets a negative weight, and flattens the covariance towards it.
    step = es.gp.geno(normalized, from_bounds=es.boundary_handler.inverse, repair=es.repair_genotype)
    es._injected_solutions_archive[step] = {"iteration": es.countiter, "index": slot}


def _replace_unrounded(es: Any, samples: list[Array], replacements: list[Array]) -> None:
    """Exchange `samples` for `replacements` in pycma's archive of rounded integers, which warns of any mismatch."""
    archive = es._round_integer_variables.archive
    for sample in samples if archive else ():
        if sample in archive:
            del archive[sample]
            for replacement in replacements:
                archive[replacement] = replacement


class Distribution:
    """The Gaussian from which a running CMA-ES samples, in the problem's coordinates."""

    def __init__(self, algorithm: Algorithm) -> None:
        self._algorithm = algorithm
        self._es = get_pycma_state(algorithm)
        dim = algorithm.problem.n_var
        scale = algorithm.norm.forward(np.ones(dim)) - algorithm.norm.forward(np.zeros(dim))
        self._scale = np.where(scale > 0, scale, 1.0)  # A variable whose bounds are equal has none.
        # pycma leaves its fixed variables out of its own coordinates.
        self._free = np.setdiff1d(np.arange(dim), list(get_cma_options(algorithm).get("fixed_variables") or ()))

    def set_gaussian(self, mean: Array, covariance: Array) -> bool:
        """Go on from this Gaussian. Tell whether that was possible."""
        es = self._es
        if es is None or not self._has_full_matrix:
            return False
        free = np.ix_(self._free, self._free)
        es.sigma, matrix = split_covariance((covariance * np.outer(self._scale, self._scale))[free])
        es.sigma0 = es.sigma  # pycma stops when the step has grown or shrunk by a large factor from this.
        es.sigma_vec.scaling = np.ones(len(self._free))
        self._set_parameters(mean, matrix, np.zeros_like(matrix))
        return True

    def apply_jump(self, jump: Jump) -> None:
        """Move the mean, and turn the covariance and the evolution paths with the valley."""
        if not self._has_full_matrix:
            raise InputError("This needs a CMA-ES with a full covariance matrix; leave out CMA_diagonal")
        # pycma's matrix is in its own coordinates, which are the problem's times `stretch`.
        stretch = self._scale[self._free] / self._es.sigma_vec.scaling
        rotation = stretch[:, None] * jump.rotation[np.ix_(self._free, self._free)] / stretch
        self._set_parameters(jump.x, rotation @ self._es.sm.C @ rotation.T, rotation)

    @property
    def _has_full_matrix(self) -> bool:
        return hasattr(self._es.sm, "_decompose_C")

    def _set_parameters(self, mean: Array, matrix: Array, rotation: Array) -> None:
        es = self._es
        algorithm = self._algorithm
        es.mean = es.gp.geno(algorithm.norm.forward(mean), from_bounds=es.boundary_handler.inverse)
        es.sm.C = matrix
        es.sm._decompose_C()
        es._updateBDfromSM()
        es.pc = rotation @ es.pc
        if np.ndim(getattr(es.adapt_sigma, "ps", 0)):
            es.adapt_sigma.ps = rotation @ es.adapt_sigma.ps
        if is_pymoo_class(algorithm, "CMAES") and isinstance(algorithm.next_X, list):  # It has sampled already.
            if es.mean_shift_samples and es.countiter:
                es._prepare_injection_directions()
            _replace_unrounded(es, algorithm.next_X, [])
            algorithm.next_X[:] = es.ask(len(algorithm.next_X))
