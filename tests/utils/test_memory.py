import os

import pytest
from helpers import run_python

import pymoo_stop as stop
from pymoo_stop.catalog.deferred import DeferredTasks
from pymoo_stop.utils import memory


@pytest.mark.parametrize("file", ["job/memory.max", "memory/job/step/memory.limit_in_bytes", "memory.max"])
def test_cgroup_limit_applies_also_on_ancestor(tmp_path, monkeypatch, file):
    (tmp_path / "cgroup").write_text("0::/job/step\n")
    (tmp_path / "job" / "step").mkdir(parents=True)
    (tmp_path / "job" / "step" / "memory.max").write_text("max\n")
    (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / file).write_text("500000000\n")
    monkeypatch.setattr(memory, "_CGROUP_MEMBERSHIP_PATH", tmp_path / "cgroup")
    monkeypatch.setattr(memory, "_CGROUP_ROOT", tmp_path)
    with pytest.raises(stop.InputError, match=r"about 1\.0 GB .* can have 0\.4 GB"):
        memory.check_memory(1e9, "It")


@pytest.mark.skipif(os.name == "nt", reason="Windows has no ulimit")
def test_ulimit_applies():
    code = """import resource; resource.setrlimit(resource.RLIMIT_AS, (10**9, 10**9))
from pymoo_stop.utils.memory import get_memory_limit; print(get_memory_limit())"""
    assert int(run_python(code)) == 800_000_000


@pytest.mark.parametrize("name", ["stop5", "mstop1", "arm", "bent-cigar", "cigar", "interval-coverage", "spring"])
def test_oversize_sources_are_refused_before_any_is_created(name, monkeypatch):
    monkeypatch.setattr(DeferredTasks, "_tasks", property(lambda self: pytest.fail("The sources were created")))
    monkeypatch.setattr(memory, "get_memory_limit", lambda: 2 * 10**10)
    with pytest.raises(stop.InputError, match="would need about"):
        len(stop.get_problem(name, k=1_000_000).knowledge_base)
    with pytest.raises(stop.InputError, match="would need about"):
        stop.compare(name, k=1_000_000, methods="N,R")
