"""A fingerprint of the code and the data that a user-defined object references."""

import ast
import hashlib
import io
import linecache
import random
import re
from contextlib import suppress
from functools import lru_cache
from pathlib import PurePath
from types import CodeType, FunctionType, ModuleType

import cloudpickle
import joblib
import numpy as np

from pymoo_stop.utils.user_code import find_local_imports, pickle_user_modules_by_value

_VOLATILE_STRING = re.compile(r"[0-9a-f-]{32,36}|(?:/|[A-Z]:\\|<).*", re.DOTALL)  # IDs, and machine-specific paths.
_VOLATILE_TYPES = (np.random.Generator, np.random.RandomState, random.Random, PurePath, io.IOBase)


class ObjectFingerprint(cloudpickle.Pickler):
    """Traverses `value` with the pickler, collects the `sources` of user-defined functions, and hashes the `data`."""

    def __init__(self, value: object) -> None:
        super().__init__(io.BytesIO())
        self.sources: set[str] = set()
        self.data = hashlib.sha256()
        self.modules: list[ModuleType] = []
        """The user-defined modules that those functions import in their bodies."""
        self._visit_object(value)
        for module in self.modules:  # Visiting a module may append to the list.
            self._visit_object(module)

    def _visit_object(self, value: object) -> None:
        with (
            pickle_user_modules_by_value(),
            suppress(Exception),
        ):  # A study also compares results, which covers the rest.
            self.dump(value)

    def persistent_id(self, value: object) -> str | None:
        """Add `value` to the fingerprint. Return a string to stop the traversal there, or None to continue."""
        if isinstance(value, CodeType):
            self._add_code(value)
        elif isinstance(value, np.ndarray) and value.dtype != object:
            self.data.update(joblib.hash(np.ascontiguousarray(value)).encode())
        elif isinstance(value, set | frozenset) and all(isinstance(member, str | int) for member in value):
            self.data.update(repr(sorted(map(repr, value))).encode())
        elif isinstance(value, str | bytes | int | float | complex):
            if not (isinstance(value, str) and _VOLATILE_STRING.fullmatch(value)):
                self.data.update(repr(value).encode())
            return None
        elif not isinstance(value, _VOLATILE_TYPES) and type(value).__module__ != "_thread":
            return None
        return ""

    def reducer_override(self, value: object) -> object:
        """Skip `value` if it cannot be pickled, such as a connection, so that the traversal continues."""
        reduced = super().reducer_override(value)
        if (
            reduced is NotImplemented
            and not isinstance(value, type | FunctionType)
            and type(value) not in self.dispatch_table
        ):
            try:
                return value.__reduce_ex__(self.proto)
            except Exception:
                return tuple, ()
        return reduced

    def _add_code(self, code: CodeType) -> None:
        linecache.checkcache(code.co_filename)
        definitions = _index_definitions("".join(linecache.getlines(code.co_filename))).get(code.co_firstlineno, [])
        for definition in definitions:
            self.sources.add(ast.unparse(definition))  # This drops comments and formatting.
            self.modules += [module for module in find_local_imports(definition) if module not in self.modules]
        if not definitions:  # An interactive definition has no source file.
            constants = [constant for constant in code.co_consts if isinstance(constant, str | int | float)]
            self.data.update(code.co_code + repr((code.co_names, constants)).encode())


@lru_cache(maxsize=32)
def _index_definitions(source: str) -> dict[int, list[ast.AST]]:
    """Return the function definitions in `source`, by their first line number."""
    definitions: dict[int, list[ast.AST]] = {}
    with suppress(SyntaxError, ValueError):
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.FunctionDef | ast.Lambda):
                first_line = min(child.lineno for child in (node, *getattr(node, "decorator_list", ())))
                definitions.setdefault(first_line, []).append(node)
    return definitions
