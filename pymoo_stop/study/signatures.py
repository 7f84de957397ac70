"""Hashes that distinguish a problem, an algorithm or a method from another with the same name."""

import platform
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

import joblib

from pymoo_stop.utils.fingerprint import ObjectFingerprint

_USER_PREFIX = "own:"
_PACKAGES = ("pymoo-stop", "numpy", "numba", "scipy", "pymoo", "cma", "deap")
_FRAMEWORKS = ("pymoo", "cma", "deap")


class Component(NamedTuple):
    """A study's "problem", "algorithm" or "method" of one name."""

    kind: str
    name: str


class Signature(NamedTuple):
    """The hashes of a component. A field that format version 1 did not store is None.

    `definition` covers the user's source code or a built-in revision, and must not change. `state` covers the user's
    data or this package's source code, whose change may be harmless, as with a counter.
    """

    definition: str | None
    state: str | None
    machine: str | None

    @property
    def is_user_defined(self) -> bool:
        """Whether the component is user-defined."""
        return self.definition is None or self.definition.startswith(_USER_PREFIX)

    def may_equal(self, other: Signature) -> bool:
        """Return False only if the signatures prove that the components differ."""
        if self.definition is None or other.definition is None:
            return self.is_user_defined == other.is_user_defined
        return self.definition == other.definition and (self.state == other.state or not self.is_user_defined)


def create_builtin_signature(definition: str = "") -> Signature:
    """Return the signature of a built-in component."""
    return Signature(definition, _hash_package(), _hash_machine())


def create_user_signature(value: object, fixed: object = None) -> Signature:
    """Return the signature of a user's object. `fixed` is data that is part of its definition."""
    fingerprint = ObjectFingerprint(value)
    definition = joblib.hash((sorted(fingerprint.sources), fixed))
    return Signature(_USER_PREFIX + definition, fingerprint.data.hexdigest(), _hash_machine())


@cache
def get_versions() -> dict[str, str]:
    """Return the versions of Python and of the libraries that compute a study."""
    versions = {"Python": platform.python_version(), "processor": platform.machine()}
    for package in _PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    return versions


@cache
def _hash_package() -> str:
    files = [file for name in ("pymoo_stop", "deap_stop") for file in (Path(__file__).parents[2] / name).rglob("*.py")]
    return joblib.hash((sorted(file.read_text("utf-8") for file in files), list(map(get_versions().get, _FRAMEWORKS))))


@cache
def _hash_machine() -> str:
    return joblib.hash((platform.node(), get_versions()))
