"""Managing a knowledge base: lookup, listing and conversion."""

import pickle

import pytest
from pymoo.algorithms.soo.nonconvex.ga import GA
from pymoo.optimize import minimize
from pymoo.problems import get_problem
from typer.testing import CliRunner

import pymoo_stop as stop
from pymoo_stop.cli import app


def create_week():
    kb = stop.KnowledgeBase()
    for day, name in enumerate(["mon", "tue", "<b>$wed"]):
        kb.add([[day / 4, 0], [1, 1]], [day, 9], name=name, features={"load": day, "site": "ab"[day % 2]})
    return kb


def get_names(kb):
    return [run.name for run in kb]


def test_knowledge_base_supports_collection_operations():
    kb = create_week()
    assert get_names(kb[:2]) == ["mon", "tue"] and kb["tue"] is kb[1] and "mon" in kb and kb[0] not in kb[1:]
    assert get_names(kb.filter(lambda run: run.best.f[0] > 0, site="a")) == ["<b>$wed"]
    assert get_names(kb[1:] + kb) == ["tue", "<b>$wed", "mon"]
    with pytest.raises(KeyError, match="tue"):
        kb["tues"]
    assert "load=1, site=b" in repr(kb) and "&lt;b&gt;" in kb._repr_html_()
    assert kb.to_frame()[["load", "f", "x0"]].to_numpy().tolist() == [[0, 0, 0], [1, 1, 0.25], [2, 2, 0.5]]
    assert kb.to_frame(points=True)["f"].tolist() == [0, 9, 1, 9, 2, 9]


def test_pickled_knowledge_base_is_independent_of_directory(tmp_path):
    create_week().save(tmp_path / "runs")
    content = pickle.dumps(stop.KnowledgeBase.load(tmp_path / "runs"))
    assert [run.points.f.tolist() for run in pickle.loads(content)] == [[0, 9], [1, 9], [2, 9]]
    assert str(tmp_path).encode() not in content


def test_show_command_lists_and_plots_directory(tmp_path):
    create_week().save(tmp_path / "runs")
    result = CliRunner().invoke(app, ["show", str(tmp_path / "runs"), "--plot", str(tmp_path / "runs.png")])
    assert "load=2, site=a" in result.output and (tmp_path / "runs.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("character", ["\x1b", "\x9b", "\x07", "\r", "\u202e"])
def test_control_characters_do_not_reach_terminal(character):
    kb, text = stop.KnowledgeBase(), f"a{character}b"
    kb.add([[0.5]], [1], name=text, notes=text, features={text: text})
    with pytest.raises(KeyError) as unknown_name:
        kb["other"]
    with pytest.raises(stop.InputError) as wrong_bounds:
        kb.add([[50]], [1], variables=[text])
    with stop.Advisor(kb, bounds=(0, 1), budget=10) as advisor:
        advisor.tell(advisor.ask(), [1])
    assert character not in f"{kb} {kb[0]} {unknown_name.value} {wrong_bounds.value} {advisor.summary()}"


@pytest.mark.parametrize("save_history", [False, True])
def test_add_accepts_pymoo_result(save_history):
    result = minimize(get_problem("g1"), GA(10), ("n_gen", 4), seed=1, save_history=save_history)
    run = stop.KnowledgeBase().add(result)
    assert (run.spent, len(run)) == (40, 4 if save_history else 1)
    assert run.best.x[0].tolist() == result.algorithm.opt[0].X.tolist()
