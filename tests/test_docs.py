"""Every code block of the docs runs, and so does every example."""

import configparser
import doctest
import inspect
import re
import runpy
import shlex
import shutil
import subprocess
from functools import partial

import numpy as np
import pytest
from helpers import ROOT, run_python
from matplotlib import pyplot

import deap_stop
import pymoo_stop as stop
from pymoo_stop import cli, plots
from pymoo_stop.analysis import figures

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
SMALLER = {
    "sequence": "photovoltaic --runs 1 --budget 40 --task-count 2 --peers slsqp --algorithms ea",
    "recurring": "--runs 2 --budget 100",
    "compare": "--runs 2 --budget 100",
    "bend": "--runs 1 --budget 200",
}


def run_smaller_study(compare, *arguments, runs=2, budget=200, **options):
    return compare(*arguments, runs=min(runs, 2), budget=min(budget, 200), **options)


def run_command(line):
    program, *arguments = shlex.split(line, comments=True)
    if program == "pymoo-stop":
        assert not cli.app(arguments + SMALLER.get(arguments[0], "").split(), standalone_mode=False)
    elif program == "make":  # The tests run under make, so it only shows its plan.
        assert not shutil.which("make") or subprocess.check_output(["make", "-n", *arguments], cwd=ROOT)
    else:  # Nor do they install anything.
        (setup := configparser.ConfigParser()).read(ROOT / "setup.cfg")
        valid = [".", *(f".[{extra}]" for extra in setup["options.extras_require"])]
        assert [program, *arguments] in [["pip", "install", target] for target in valid]


SLOW_PAGES = "studies.md", "own-problems.md", "sequences.md"  # They run whole studies.


@pytest.mark.parametrize(
    "page", [pytest.param(page, marks=[pytest.mark.slow] * (page.name in SLOW_PAGES), id=page.name) for page in PAGES]
)
def test_code_blocks_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    generate_sheets = figures.generate_sheets  # Rendering is slow, and the tests of the reports cover each figure.
    monkeypatch.setattr(figures, "generate_sheets", lambda results: list(generate_sheets(results))[:1])
    monkeypatch.setattr(stop, "compare", partial(run_smaller_study, stop.compare))
    names = {"__name__": "page"}
    for language, code in re.findall(r"^```(\w*)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S):
        assert language in ("python", "sh", "text")
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
        for line in code.splitlines() if language == "sh" else ():
            run_command(line)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


SERIAL_EXAMPLES = sorted(set(ROOT.glob("examples/*.py")) - {ROOT / "examples" / "calibrate_external_program.py"})


@pytest.mark.parametrize("script", SERIAL_EXAMPLES, ids=lambda script: script.name)
@pytest.mark.slow
def test_transfer_helps_in_each_example(script, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(script))
    pairs = re.findall(r"plain: (\S+).*?injected: (\S+)", capsys.readouterr().out, re.S)
    factor = 1.2 if "mixed" in script.name else 3  # That one's optimum is far from 0.
    assert pairs and all(factor * float(injected) < float(baseline) for baseline, injected in pairs)


PUBLIC = [(module, name) for module in (stop, plots, deap_stop) for name in module.__all__]
MADE_BY_THE_PACKAGE = ("Objective", "Run", "Kind", "TransferLog", "InputError")


@pytest.mark.parametrize(("module", "name"), PUBLIC, ids=[name for _, name in PUBLIC])
def test_each_public_name_has_its_parameters_its_result_and_an_example_that_runs(module, name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    value = getattr(module, name)
    for parameter in () if name in MADE_BY_THE_PACKAGE else inspect.signature(value).parameters:
        assert re.search(rf"\b{parameter}\b", value.__doc__), parameter
    if inspect.isfunction(value) and inspect.signature(value).return_annotation is not None:
        assert "Returns:" in value.__doc__
    assert "Examples:" in value.__doc__
    listed = re.findall(r"^::: \S*\.(\w+)$", (ROOT / "docs" / "reference.md").read_text("utf-8"), re.M)
    assert name in listed
    for example in doctest.DocTestFinder().find(value, name, extraglobs={"np": np}):
        assert not doctest.DocTestRunner().run(example).failed
    pyplot.close("all")


@pytest.mark.parametrize("module", [stop, plots, deap_stop])
def test_every_public_method_has_a_docstring(module):
    for name in module.__all__:
        value = getattr(module, name)
        for member, method in vars(value).items() if inspect.isclass(value) else ():
            if not member.startswith("_") and (inspect.isfunction(method) or isinstance(method, property)):
                assert inspect.getdoc(getattr(value, member)), f"{name}.{member}"


def test_benchmarks_print_their_usage_and_create_their_tasks():
    names = [
        "bending",
        "generator",
        "hosts",
        "leaderboard",
        "recurring",
        "sequences",
        "simulators",
        "extensions",
        "discrete",
        "fronts",
        "expensive",
        "speed",
    ]
    code = f"""
import contextlib, runpy, sys
sys.argv[1:] = ["-h"]
for name in {names}:
    with contextlib.suppress(SystemExit):
        runpy.run_module("benchmarks." + name, run_name="__main__")
from benchmarks.held_out import create_bbob_instance
assert create_bbob_instance(2, 0).target.shift.shape == (10,)
"""
    assert run_python(code, ROOT).count("usage:") == len(names)


def test_missing_peer_does_not_stop_later_benchmark_sections():
    code = """
from benchmarks.sections import main
def compare_with_peer(): import missing_peer
def print_table(): print("table")
main("", compare_with_peer, print_table)
"""
    output = run_python(code, ROOT)
    assert "Skipped, because a peer is missing: No module named 'missing_peer'" in output and output.endswith("table\n")
