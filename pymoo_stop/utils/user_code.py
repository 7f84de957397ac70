"""Detection of user-defined modules, and their serialization for worker processes."""

import ast
import copyreg
import importlib
import operator
import os
import pickle
import platform
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache, lru_cache
from importlib import metadata
from pathlib import Path
from types import LazyImportType, ModuleType

import cloudpickle

_LIBRARY_DIRECTORIES = tuple(sysconfig.get_path(kind) for kind in ("stdlib", "purelib", "platlib"))
_LIBRARY_PACKAGES = ("pymoo_stop", "deap_stop", "pymoo", "deap", "cma", "numpy", "scipy", "numba")
_is_pickling_by_value = ContextVar("is_pickling_by_value", default=False)


def is_user_module(module: object) -> bool:
    """Return whether `module` is a source file outside the standard library and the installed distributions."""
    if not isinstance(module, ModuleType):
        return False
    file = vars(module).get("__file__")
    return isinstance(file, str) and _is_user_file(file, module.__name__)


@cache
def _is_user_file(file: str, module_name: str) -> bool:
    if not file.endswith(".py") or file.startswith(_LIBRARY_DIRECTORIES):
        return False
    components = module_name.split(".")
    depth = len(components) - (not file.endswith("__init__.py"))
    ancestors = Path(file).parents
    import_root = ancestors[min(depth, len(ancestors) - 1)]
    return components[0] not in _LIBRARY_PACKAGES and components[0] not in _list_installed_packages(import_root)


@cache
def _list_installed_packages(directory: Path) -> set[str]:
    """Return the top-level packages that pip has installed in `directory`, such as the user site directory."""
    distributions = metadata.distributions(path=[str(directory)])
    records = [line for distribution in distributions for line in (distribution.read_text("RECORD") or "").splitlines()]
    return {line.split(",")[0].split("/")[0].removesuffix(".py") for line in records}


@contextmanager
def pickle_user_modules_by_value() -> Iterator[None]:
    """Make cloudpickle serialize the definitions in user-defined modules by value, as it does for `__main__`."""
    registered = cloudpickle.list_registry_pickle_by_value()
    token = _is_pickling_by_value.set(True)
    try:
        _register_user_modules()
        yield
    finally:
        _is_pickling_by_value.reset(token)
        for name in cloudpickle.list_registry_pickle_by_value() - registered:
            cloudpickle.unregister_pickle_by_value(sys.modules[name])


def _register_user_modules() -> None:
    modules = sys.modules.copy()
    for name in _find_user_modules(tuple(modules), tuple(map(id, modules.values()))):
        cloudpickle.register_pickle_by_value(modules[name])


@lru_cache(maxsize=1)
def _find_user_modules(names: tuple[str, ...], ids: tuple[int, ...]) -> list[str]:
    """Return the user-defined modules among `names`. The `ids` of the modules only invalidate the cache."""
    return [name for name in names if is_user_module(module := sys.modules.get(name)) and module.__name__ == name]  # type: ignore[union-attr]


def _reduce_lazy_import(lazy_import: LazyImportType) -> tuple[object, ...]:
    """Pickle an unresolved `lazy import` as the object that it imports."""
    try:
        value = lazy_import.resolve()
    except Exception as error:
        raise pickle.PicklingError(f"{lazy_import!r} cannot be resolved: {error!r}") from error
    if _is_pickling_by_value.get():
        _register_user_modules()
    return operator.getitem, ((value,), 0)


copyreg.pickle(LazyImportType, _reduce_lazy_import)  # type: ignore[arg-type]


def find_local_imports(definition: ast.AST) -> list[ModuleType]:
    """Return the user-defined modules that the function `definition` imports in its body. Pickle misses those."""
    names = []
    for node in ast.walk(definition):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            names.append(node.module)
    modules = []
    for name in names:
        with suppress(Exception):  # The run that calls the function reports the import error.
            modules.append(importlib.import_module(name))
    return list(filter(is_user_module, modules))


def serialize_with_code(value: object, modules: list[ModuleType]) -> bytes:
    """Pickle `value` with the current user-defined code, and with the `modules` that this code imports locally."""
    try:
        with pickle_user_modules_by_value():
            return cloudpickle.dumps((value, modules, _get_process_id()))
    except TypeError, pickle.PicklingError:  # A module holds a lock or a connection, so the worker must import it.
        return cloudpickle.dumps((value, [], _get_process_id()))


def deserialize_with_code(content: bytes) -> object:
    """Unpickle the `content` that `serialize_with_code` returned. In another process, register its modules."""
    value, modules, sender = pickle.loads(content)
    for module in modules if sender != _get_process_id() else ():
        sys.modules[module.__name__] = module
    return value


def _get_process_id() -> tuple[str, int]:
    return platform.node(), os.getpid()
