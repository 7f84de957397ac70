"""The figures in the docs."""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib import pyplot as plt

FIGURES = Path(__file__).parents[1] / "docs" / "figures"


def save(figure: plt.Figure, name: str) -> None:
    FIGURES.mkdir(parents=True, exist_ok=True)
    figure.savefig(FIGURES / f"{name}.png", dpi=100)
    plt.close(figure)


def create_grid(rows: int, columns: int, width: float, height: float) -> tuple[plt.Figure, np.ndarray]:
    return plt.subplots(rows, columns, figsize=(width, height), layout="constrained")


def plot_sequence_costs(runs: pd.DataFrame) -> None:
    """Save the geometric mean cost of each task of a sequence, by algorithm. `runs["cost"]` has logarithms."""
    labels = {
        "slsqp": "SLSQP from the previous result",
        "cobyqa": "COBYQA from the previous result",
        "GA": "pymoo's GA with transfer",
        "SurrogateSearch": "SurrogateSearch with transfer",
    }
    costs = np.exp(runs.pivot_table("cost", "task_index", "algorithm"))
    figure, ax = create_grid(1, 1, 7, 3.6)
    for (name, label), color, marker in zip(
        labels.items(), ("#999999", "#444444", "#E69F00", "#0072B2"), "s^Do", strict=True
    ):
        ax.plot(costs.index + 1, costs[name], color=color, marker=marker, markersize=4, label=label)
    ax.set(xlabel="Task of the sequence", ylabel="Evaluations to the targets", yscale="log", xticks=costs.index + 1)
    ax.set_yticks([10, 20, 50, 100, 200, 500], ["10", "20", "50", "100", "200", "500"])
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(frameon=False)
    save(figure, "sequence-costs")
