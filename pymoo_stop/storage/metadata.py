"""The metadata of a run, and the merging of concurrent edits.

Each editable field (the name, the time, the notes, and each feature) has a revision: the timestamp of its last saved
edit. Of two copies of a run, the one with the higher revision supplies the field, so edits of different fields merge.
"""

import hashlib
import json
import math
import time
import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any, Literal, NamedTuple

import numpy as np

from pymoo_stop.core.evaluation_table import ConstraintEncoding
from pymoo_stop.core.space import Space
from pymoo_stop.utils.validation import InputError

type Features = Mapping[str, float | str]

_FLAGS = ("in_unit_box", "has_values", "has_inactive_values", "finished")
_SCALAR_FIELDS = ("name", "time", "notes")


def create_id() -> str:
    """Return a random identifier of 32 hexadecimal digits."""
    return uuid.uuid4().hex


def derive_id(content: bytes) -> str:
    """Return an identifier of 32 hexadecimal digits that depends only on `content`."""
    return hashlib.sha256(content).hexdigest()[:32]


def get_timestamp() -> int:
    """Return the microseconds since the Unix epoch."""
    return time.time_ns() // 1000


def check_features(features: Features | None) -> dict[str, float | str]:
    """Return a copy of `features`, or raise unless each value is a finite number or a string."""
    if not isinstance(features, Mapping | None):
        raise InputError(f'features must be a dict, such as {{"load": 3.1}}; got {features!r:.80}')
    checked: dict[str, float | str] = {}
    for name, value in (features or {}).items():
        is_number = isinstance(value, int | float | np.integer | np.floating | np.bool_) and math.isfinite(value)
        if not (is_number or isinstance(value, str)):
            raise InputError(f"The feature {name!r:.60} must be a finite number or a string; got {value!r:.60}")
        checked[str(name)] = value if isinstance(value, str) else float(value)
    return checked


class EditableFields(NamedTuple):
    """A snapshot of the metadata that a user can edit."""

    name: str
    time: datetime | None
    features: dict[str, float | str]
    notes: str

    def index_by_key(self) -> dict[str, tuple[str, Any]]:
        """Return the name and the value of each field, by the key of its revision."""
        # The key of a feature is a hash, because its revision outlives a deleted feature and must not reveal the name.
        features = {derive_id(json.dumps(name).encode()): (name, value) for name, value in self.features.items()}
        return {name: (name, getattr(self, name)) for name in _SCALAR_FIELDS} | features


@dataclass
class RunMetadata:
    """Everything that is known about a run except its evaluations."""

    space: Space
    id: str = field(default_factory=create_id)
    name: str = ""
    time: datetime | None = field(default_factory=lambda: datetime.now(UTC))
    features: dict[str, float | str] = field(default_factory=dict)
    notes: str = ""
    align: Literal["native", "box"] = "native"
    """Whether a point keeps its values or its normalized position on a problem with other bounds."""
    in_unit_box: bool = False
    """Whether the points are stored in the normalized space, as the engine produces them."""
    has_values: bool = True
    """False for known points, which have not been evaluated."""
    has_inactive_values: bool = False
    """Whether NaN in a point marks a conditional variable that had no effect there."""
    finished: bool = True
    equality_encoding: ConstraintEncoding = field(default_factory=ConstraintEncoding)
    revisions: dict[str, int] = field(default_factory=dict)
    """The timestamp of the last saved edit of each field. A field that was never edited has none."""

    def __post_init__(self) -> None:
        self.copy_timestamp = get_timestamp()
        """When this object was created or loaded. A later deletion of the run applies to it."""
        self._committed_fields = self.editable_fields

    @property
    def editable_fields(self) -> EditableFields:
        """A snapshot of the name, the time, the features and the notes."""
        return EditableFields(self.name, self.time, dict(self.features), self.notes)

    @property
    def has_uncommitted_edits(self) -> bool:
        """Whether a field has changed since the run was created, loaded or saved."""
        return self.editable_fields != self._committed_fields

    def copy(self, **changes: Any) -> RunMetadata:
        """Return an independent copy, with `changes` applied."""
        return replace(self, features=dict(self.features), revisions=dict(self.revisions), **changes)

    def commit_edits(self, stored: RunMetadata | None) -> list[str]:
        """Give each edited field a revision above that in `stored`, and describe the fields that conflict.

        A field conflicts if `stored` has another edit of it that this copy has not seen. It stays uncommitted, and
        the next call commits it.
        """
        if not self.has_uncommitted_edits:
            return []
        self.features = check_features(self.features)
        stored = stored or self
        current = self.editable_fields.index_by_key()
        committed = self._committed_fields.index_by_key()
        stored_fields = stored.editable_fields.index_by_key()
        conflicts = []
        for key in [key for key in current | committed if current.get(key) != committed.get(key)]:
            revision = self.revisions.get(key, 0)
            stored_revision = stored.revisions.get(key, 0)
            if stored_revision > revision and stored_fields.get(key) != current.get(key):
                self.revisions[key] = stored_revision
                name, value = stored_fields.get(key, ((current | committed)[key][0], None))
                conflicts.append(f"{name} is now {value!r:.200}")
            else:
                self.revisions[key] = max(get_timestamp(), revision + 1, stored_revision + 1)
                _copy_field(key, current, committed)
        self._committed_fields = _collect_fields(committed)
        return conflicts

    def merge_edits(self, other: RunMetadata) -> bool:
        """Copy the fields whose revision is higher in `other`, and return whether there were any."""
        newer = {key: revision for key, revision in other.revisions.items() if revision > self.revisions.get(key, 0)}
        if newer:
            fields = self._committed_fields.index_by_key()
            other_fields = other._committed_fields.index_by_key()
            for key in newer:
                _copy_field(key, other_fields, fields)
            self.name, self.time, self.features, self.notes = _collect_fields(fields)
            self._committed_fields = self.editable_fields
            self.revisions |= newer
        return bool(newer)

    def to_json(self) -> dict[str, object]:
        """Return the metadata as JSON-serializable values."""
        return {
            "id": self.id,
            "name": self.name,
            "time": self.time and self.time.isoformat(),
            "features": check_features(self.features),
            "notes": self.notes,
            "revisions": self.revisions,
            "space": self.space.as_json(),
            "align": self.align,
            "equality_encoding": self.equality_encoding._asdict(),
        } | {flag: getattr(self, flag) for flag in _FLAGS}

    @classmethod
    def from_json(cls, content: Mapping[str, Any]) -> RunMetadata:
        """Parse the `content` of `to_json`. Format version 2 lacks some of its keys."""
        encoding = content.get("equality_encoding", {})
        flags: dict[str, Any] = {flag: bool(content.get(flag)) for flag in _FLAGS}
        return cls(
            _parse_space(json.dumps(content["space"])),
            id=uuid.UUID(hex=content["id"]).hex,
            name=str(content["name"]),
            time=content["time"] and datetime.fromisoformat(content["time"]),
            features=check_features(content["features"]),
            notes=str(content["notes"]),
            align="box" if content["align"] == "box" else "native",
            equality_encoding=ConstraintEncoding(*(float(encoding.get(key, 0)) for key in ConstraintEncoding._fields)),
            revisions={key: int(revision) for key, revision in content.get("revisions", {}).items()},
            **flags,
        )


@lru_cache(maxsize=16)
def _parse_space(text: str) -> Space:
    """Parse the JSON `text`. The runs of a directory usually share one space."""
    return Space.from_json(json.loads(text))


def _copy_field(key: str, source: dict[str, tuple[str, Any]], destination: dict[str, tuple[str, Any]]) -> None:
    if key in source:
        destination[key] = source[key]
    else:
        destination.pop(key, None)


def _collect_fields(fields: dict[str, tuple[str, Any]]) -> EditableFields:
    """Invert `EditableFields.index_by_key`."""
    features = dict(pair for key, pair in fields.items() if key not in _SCALAR_FIELDS)
    return EditableFields(features=features, **dict(fields[key] for key in _SCALAR_FIELDS))
