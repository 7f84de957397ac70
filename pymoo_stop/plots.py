"""Plot functions. Each draws on `ax`, or on pyplot's current axes, and returns the axes."""

from pymoo_stop.analysis.bending_plots import plot_grid, plot_landscape, plot_sweep, plot_trace
from pymoo_stop.analysis.comparison_plots import (
    plot_convergence,
    plot_evaluations,
    plot_final_values,
    plot_gain,
    plot_rank_groups,
    plot_similarities,
)
from pymoo_stop.analysis.ecdf_plots import plot_ecdf
from pymoo_stop.analysis.front_plots import plot_fronts
from pymoo_stop.analysis.knowledge_plots import plot_drift, plot_optima, plot_runs
from pymoo_stop.analysis.overall_plots import plot_critical_difference, plot_gain_along
from pymoo_stop.analysis.sequence_plots import plot_sequence_costs

__all__ = [
    "plot_convergence",
    "plot_critical_difference",
    "plot_drift",
    "plot_ecdf",
    "plot_evaluations",
    "plot_final_values",
    "plot_fronts",
    "plot_gain",
    "plot_gain_along",
    "plot_grid",
    "plot_landscape",
    "plot_optima",
    "plot_rank_groups",
    "plot_runs",
    "plot_sequence_costs",
    "plot_similarities",
    "plot_sweep",
    "plot_trace",
]
