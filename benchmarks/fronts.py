"""Multi-objective transfer. The instances have seeds from 2000."""

import pymoo_stop as stop
from benchmarks.held_out_fronts import DESIGNS, create_design_instance
from benchmarks.recurring import BLIND, SEED, run_study
from benchmarks.sections import append_summary, format_ratios, geometric_mean, main, print_table
from pymoo_stop.catalog.mstop import SUITE

PUBLISHED = ("AE", "MSSTO", "AMT-NSGA-II", "OTES")
HOSTS = ("nsga2", "pymoo-nsga3", "pymoo-sms-emoa", "deap-nsga2")


def show_designs() -> None:
    """Speed-up over `warm` in pymoo's NSGA-II: 10 sources, 1,000 evaluations, one run on each of 10 instances of each
    held-out design. The intervals are over the designs."""
    instances = [create_design_instance(kind, SEED + number) for kind in DESIGNS for number in range(10)]
    runs = run_study(instances, ["warm", "auto", BLIND, "WD", "N"], hosts=("pymoo-nsga2",)).query("method != 'warm'")
    table = runs.pivot_table("speed_up", "family", "method", geometric_mean, sort=False)
    print_table(append_summary(table), "Design")


def show_hosts() -> None:
    """The same in other algorithms, without features, on 2 instances of each design."""
    instances = [create_design_instance(kind, SEED + number) for kind in DESIGNS for number in range(2)]
    runs = run_study(instances, ["warm", BLIND], hosts=HOSTS).query("method != 'warm'")
    table = runs.pivot_table("speed_up", "family", "algorithm", geometric_mean, sort=False)
    print_table({name: {"All": format_ratios(ratios), "Lowest": ratios.min()} for name, ratios in table.items()})


def show_mstop() -> None:
    """MSTOP with k = 100 and 10,000 evaluations, 5 runs on each of 5 instances: N's IGD of the last population, and
    that over each method's. All are geometric means, and the intervals are over the instances."""
    methods = ["N", "R", "WD", *PUBLISHED, "auto"]
    runs = stop.compare("mstop", methods=methods, runs=5, instances=5, budget=10_000, seed=SEED)
    means = runs.pivot_table("final_igd", ["problem", "instance"], "method", geometric_mean, sort=False)
    gains = means.rdiv(means["N"], axis=0).assign(N=means["N"]).groupby("problem", sort=False)
    table = gains.agg(geometric_mean)
    lead = table["auto"] / table[list(PUBLISHED)].max(axis=1)
    print_table(table.assign(auto=gains["auto"].agg(format_ratios), **{"auto over the best published": lead}))
    similar = [name for name, design in SUITE.items() if not design.distribution.startswith("l")]
    print("\nOver the best published method, with high or mixed similarity:", format_ratios(lead[similar]))


if __name__ == "__main__":
    main(__doc__, show_designs, show_hosts, show_mstop)
