"""The labels under which categorical options are stored, and the matching of labels and variable names."""

import hashlib
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from types import CodeType

import numpy as np

lazy from pymoo_stop.utils.fingerprint import ObjectFingerprint

type Label = str | int | float | bool | None

NO_MATCH = -1
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")


def create_labels(options: Sequence[object]) -> list[Label]:
    """Return the label of each of `options`: the option itself if it is a number or a string, and else its name.

    A name that does not identify its option, such as `<lambda>`, gets a fingerprint of the option as a suffix.
    """
    options = list(map(_unwrap_scalar, options))
    labels = [option if _is_label(option) else getattr(option, "__name__", None) or str(option) for option in options]
    counts = Counter(map(repr, labels))
    for index, (option, label) in enumerate(zip(options, labels, strict=True)):
        name = str(label)
        if not _is_label(option) and (counts[repr(label)] > 1 or name == "<lambda>" or _ADDRESS.search(name)):
            labels[index] = f"{_ADDRESS.sub('', name)}#{_compute_fingerprint(option)}"
    return labels  # type: ignore[return-value]


def find_option(options: Sequence[object], value: object) -> int:
    """Return the index of `value` in `options`. Of equal options, such as 1 and 1.0, prefer that of its type."""
    first_index = options.index(value)
    value = _unwrap_scalar(value)
    if type(options[first_index]) is type(value):
        return first_index
    unwrapped = enumerate(map(_unwrap_scalar, options))
    return next((index for index, option in unwrapped if type(option) is type(value) and option == value), first_index)


def match_labels(labels: Sequence[Label], candidates: Sequence[Label]) -> list[int]:
    """Return the index in `candidates` of each of `labels`, or `NO_MATCH`.

    Identical lists match by position. Otherwise a pair matches if it is identical, or else equal, or else equal
    apart from case and spacing, provided that no other element of either list is equal to it in the same sense.
    """
    if list(map(repr, labels)) == list(map(repr, candidates)):
        return list(range(len(labels)))
    matches = [NO_MATCH] * len(labels)
    key_functions: list[Callable[[Label], Hashable]] = [repr, lambda label: label, fold_label]
    for get_key in key_functions:
        keys = list(map(get_key, labels))
        candidate_keys = list(map(get_key, candidates))
        counts = Counter(keys) | Counter(candidate_keys)
        unused = set(range(len(candidates))) - set(matches)
        indices = {key: index for index, key in enumerate(candidate_keys) if counts[key] == 1 and index in unused}
        matches = [indices.get(key, NO_MATCH) if match < 0 else match for key, match in zip(keys, matches, strict=True)]
    return matches


def fold_label(label: object) -> str:
    """Return `label` as a string without the differences in case and spacing that a spreadsheet may introduce."""
    return "_".join(unicodedata.normalize("NFKC", str(label)).casefold().split())


def _unwrap_scalar(value: object) -> object:
    return value.item() if isinstance(value, np.generic) else value


def _is_label(value: object) -> bool:
    return value is None or isinstance(value, str | int | float)


def _compute_fingerprint(option: object) -> str:
    """Hash the data and the bytecode of `option`. Source lines would not distinguish two lambdas on one line."""
    function = option.func if isinstance(option, partial) else option
    description = ObjectFingerprint(option).data.hexdigest(), _describe_code(getattr(function, "__code__", None))
    return hashlib.sha256(repr(description).encode()).hexdigest()[:8]


def _describe_code(value: object) -> object:
    if isinstance(value, CodeType):
        return value.co_code, value.co_names, list(map(_describe_code, value.co_consts))
    return sorted(map(repr, value)) if isinstance(value, frozenset) else value
