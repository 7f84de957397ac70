import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from types import ModuleType

import pytest
from distributed import Client, LocalCluster
from helpers import SMALL

import pymoo_stop as stop
from pymoo_stop.study import cluster as cluster_module
from pymoo_stop.utils.user_code import deserialize_with_code, is_user_module, serialize_with_code

MODULE = """
import time, imported_above
def search(objective, rng):
    from imported_inside import PAUSE
    time.sleep(PAUSE)
    objective(rng.uniform(objective.lower, objective.upper, (imported_above.count(), objective.dim)))
"""


@pytest.mark.slow
def test_cluster_that_loses_a_worker_gives_the_local_results(tmp_path, monkeypatch):
    (tmp_path / "only_here.py").write_text(MODULE)
    (tmp_path / "imported_above.py").write_text("def count(): return 5")
    (tmp_path / "imported_inside.py").write_text("PAUSE = 0.15")
    (elsewhere := tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    options = {"problems": [SMALL, "stop4"], "algorithms": "ea,only_here:search", "methods": "N,auto,KLD", "runs": 6}
    options |= {"k": 5, "budget": 100}
    local = stop.compare(**options, jobs=1)

    with (
        LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address=None, scheduler_port=0) as cluster,
        Client(cluster, set_as_default=False) as client,
        ThreadPoolExecutor(1) as pool,
    ):
        command = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address, "--no-nanny"]
        command += ["--nthreads=1", "--host=127.0.0.1", "--no-dashboard", "--local-directory=."]
        processes = [subprocess.Popen(command, cwd=elsewhere, stderr=subprocess.DEVNULL) for _ in range(2)]
        try:
            client.wait_for_workers(2, timeout=100)
            study = pool.submit(stop.compare, **options, scheduler=cluster.scheduler_address)
            while (
                not study.done() and sum(task.state == "memory" for task in list(cluster.scheduler.tasks.values())) < 5
            ):
                time.sleep(0.01)
            assert not study.done()
            processes[0].kill()
            assert study.result(150).equals(local)
            assert stop.compare(SMALL, methods="E", runs=2, scheduler=client).equals(
                stop.compare(SMALL, methods="E", runs=2)
            )
        finally:
            for process in processes:
                process.kill()
                process.wait()


def test_scheduler_that_has_gone_is_named(monkeypatch):
    with LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address=None, scheduler_port=0) as cluster:
        address = cluster.scheduler_address
    monkeypatch.setattr(cluster_module, "_CONNECT_TIMEOUT_SECONDS", 0.2)
    with pytest.raises(stop.InputError, match="No Dask scheduler answers"):
        stop.compare(SMALL, methods="N", scheduler=address)


def test_library_that_pip_put_on_the_path_is_not_the_users_code(tmp_path):
    (tmp_path / "library-1.0.dist-info").mkdir()
    (tmp_path / "library-1.0.dist-info" / "RECORD").write_text("library/part.py,,\n")
    for name, file, user_module in ("library.part", "library/part.py", False), ("physics", "physics.py", True):
        module = ModuleType(name)
        module.__file__ = str(tmp_path / file)
        assert is_user_module(module) == user_module


@pytest.mark.filterwarnings("ignore:1 of 3 runs failed")
@pytest.mark.slow
def test_worker_threads_use_separate_processes_and_survive_a_crash():
    test_process_id = os.getpid()

    def evaluate_once(objective, rng):
        assert os.getpid() != test_process_id
        objective(objective.lower)

    def terminate_process(objective, rng):
        assert os.getpid() != test_process_id
        os._exit(1)

    algorithms = {"crash": terminate_process, "first": evaluate_once, "second": evaluate_once}
    with Client(processes=False, n_workers=1, threads_per_worker=2, dashboard_address=None) as client:
        errors = stop.compare(SMALL, algorithms=algorithms, methods="N", runs=1, scheduler=client)["error"]
    assert "crashed or was killed" in errors[0] and errors[1:].tolist() == ["", ""]


def test_unresolved_lazy_import_is_serialized():
    namespace = {"__name__": "__main__"}
    exec("lazy import colorsys\ndef convert_color(): return colorsys.rgb_to_hsv(1, 0, 0)", namespace)
    assert deserialize_with_code(serialize_with_code(namespace["convert_color"], []))() == (0, 1, 1)
