"""The entry that the others are measured against."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

import pandas as pd

from pymoo_stop.adapters.algorithms.names import get_method
from pymoo_stop.utils.validation import InputError, create_choice_error, find_choice

type Entry = tuple[str, str]
"""An algorithm and a method."""
ENTRY = ["algorithm", "method"]
ATTRIBUTE = "baseline"
METHODS_ATTRIBUTE = "methods"
"""The frame attribute that lists the methods of the whole study in a subset of it."""


class Baseline(NamedTuple):
    """A `method` in one `algorithm`, or with None in each entry's own."""

    method: str = "N"
    algorithm: str | None = None

    def match_entries(self, entries: Sequence[Entry]) -> dict[Entry, Entry]:
        """Return the entry that each of `entries` is measured against, where there is one.

        An algorithm that lacks `method`, such as a control, is measured against the only algorithm that has it.
        """
        candidates = [entry for entry in entries if entry[1] == self.method and self.algorithm in (None, entry[0])]
        by_algorithm = {candidate[0]: candidate for candidate in candidates}
        fallback = candidates[0] if len(candidates) == 1 else None
        return {entry: reference for entry in entries if (reference := by_algorithm.get(entry[0], fallback))}

    @property
    def name(self) -> str:
        """The name in arguments and tables."""
        return self.method if self.algorithm is None else f"{self.algorithm} {self.method}"

    @classmethod
    def from_name(cls, name: str, entries: Iterable[Entry]) -> Baseline:
        """Find a method, "algorithm method", or an algorithm, which stands for its N or its only method."""
        known = list(dict.fromkeys(entries))
        choices = {Baseline(method, algorithm).name: Baseline(method, algorithm) for algorithm, method in known}
        for algorithm in dict.fromkeys(algorithm for algorithm, _ in known):
            methods = [method for host, method in known if host == algorithm]
            if "N" in methods or len(methods) == 1:
                choices[algorithm] = Baseline("N" if "N" in methods else methods[0], algorithm)
        choices |= {method: Baseline(method) for _, method in known}
        found = name if isinstance(name, str) and name in choices else find_choice(name, choices)
        if found is None and isinstance(name, str):
            with suppress(InputError):
                found = find_choice(get_method(name)[0], choices)
        if found is None:
            raise create_choice_error("baseline", name, reversed(choices))
        return choices[found]


def list_entries(runs: pd.DataFrame) -> list[Entry]:
    """Return a frame's entries, in its order."""
    return list(dict.fromkeys(zip(runs["algorithm"], runs["method"], strict=True)))


def get_baseline(runs: pd.DataFrame, name: str | None = None) -> Baseline | None:
    """Return the baseline of this name; without one, that which the frame came with, if any."""
    if name is not None:
        return Baseline.from_name(name, list_entries(runs))
    chosen = runs.attrs.get(ATTRIBUTE)
    return None if chosen is None else Baseline(*chosen)


def attach_baseline(runs: pd.DataFrame, baseline: Baseline | None) -> pd.DataFrame:
    """Store `baseline` in the attributes of `runs`, which pandas propagates to subsets."""
    if baseline is not None:
        runs.attrs[ATTRIBUTE] = tuple(baseline)
    return runs
