"""The memory limit of a request."""

import math
import sys
from collections.abc import Iterator
from pathlib import Path
lazy import resource

lazy import psutil

from pymoo_stop.utils.validation import InputError

_USABLE_FRACTION = 0.8
_MIN_LIMIT_BYTES = 2**28
_CGROUP_MEMBERSHIP_PATH = Path("/proc/self/cgroup")
_CGROUP_ROOT = Path("/sys/fs/cgroup")


def get_memory_limit() -> int:
    """Return the bytes that one request may use: 80% of the memory of the machine, the container or the job."""
    limits = [psutil.virtual_memory().total, *_get_process_limits(), *_get_cgroup_limits()]
    return math.floor(_USABLE_FRACTION * min(limits))


def fits_in_memory(byte_count: float) -> bool:
    """Return whether `byte_count` is within the limit. Below 256 MiB, the operating system is not queried."""
    return byte_count <= _MIN_LIMIT_BYTES or byte_count <= get_memory_limit()


def check_memory(byte_count: float, description: str) -> None:
    """Raise if the request named by `description` needs a `byte_count` above the limit."""
    if not fits_in_memory(byte_count):
        raise InputError(
            f"{description} would need about {byte_count / 1e9:,.1f} GB of memory, and this process can have "
            f"{get_memory_limit() / 1e9:,.1f} GB. Lower k, the dimension or the budget."
        )


def _get_process_limits() -> list[int]:
    """Return the limits that `ulimit` has set."""
    if sys.platform == "win32":
        return []
    limits = [resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA)]
    return [limit for limit in limits if limit > 0]


def _get_cgroup_limits() -> Iterator[int]:
    """Yield the limits of this process's control groups and their ancestors, which Docker and Slurm set."""
    for line in _CGROUP_MEMBERSHIP_PATH.read_text().splitlines() if _CGROUP_MEMBERSHIP_PATH.exists() else ():
        group = Path(line.split(":", 2)[2].lstrip("/"))
        for ancestor in (group, *group.parents):
            version_1_path = _CGROUP_ROOT / "memory" / ancestor / "memory.limit_in_bytes"
            for path in _CGROUP_ROOT / ancestor / "memory.max", version_1_path:
                if path.exists() and path.read_text().strip().isdigit():
                    yield int(path.read_text())
