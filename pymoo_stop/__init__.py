"""Sequential transfer optimization for pymoo: problems, transfer methods and studies.

Each name is imported on first use, so importing the package takes no time.
"""

lazy from pymoo_stop.adapters.advisor import Advisor
lazy from pymoo_stop.adapters.lookup import generate, get_problem
lazy from pymoo_stop.adapters.pymoo.callbacks import Callbacks
lazy from pymoo_stop.adapters.pymoo.hooks import Recorder, TransferCallback, TransferSampling
lazy from pymoo_stop.adapters.pymoo.optimize import minimize
lazy from pymoo_stop.adapters.pymoo.surrogate_search import SurrogateSearch
lazy from pymoo_stop.adapters.pymoo.valley import ValleyFollower
lazy from pymoo_stop.analysis.ecdf import compute_ecdf
lazy from pymoo_stop.analysis.overall import summarize_entries
lazy from pymoo_stop.analysis.sequence import summarize_sequence
lazy from pymoo_stop.analysis.summary import summarize
lazy from pymoo_stop.catalog.instance import Instance
lazy from pymoo_stop.catalog.names import get_instance
lazy from pymoo_stop.catalog.saved import save_instance
lazy from pymoo_stop.core.points import Points
lazy from pymoo_stop.core.replicates import Estimate
lazy from pymoo_stop.core.space import Kind, Space
lazy from pymoo_stop.core.values import Values
lazy from pymoo_stop.engine.backbones import BBOBPSO, DE, EA, NSGA2
lazy from pymoo_stop.engine.objective import Objective
lazy from pymoo_stop.methods.auto import Auto
lazy from pymoo_stop.methods.expensive.competition import SASCKT
lazy from pymoo_stop.methods.front_maps import MSSTO
lazy from pymoo_stop.methods.pipeline import Transfer
lazy from pymoo_stop.methods.queries import recorded_similarities, source_distances
lazy from pymoo_stop.problems.bending import Bending
lazy from pymoo_stop.problems.families import Family, get_family
lazy from pymoo_stop.problems.measures import Histogram, optimum_coverage, similarity, similarity_histogram
lazy from pymoo_stop.problems.tasks import BaseTask, Task
lazy from pymoo_stop.sources.sources import Sources
lazy from pymoo_stop.sources.stage import Stage
lazy from pymoo_stop.storage.knowledge_base import KnowledgeBase
lazy from pymoo_stop.storage.run import Run
lazy from pymoo_stop.transfer.log import TransferEvent, TransferLog
lazy from pymoo_stop.transfer.strategy import Batch, Proposal, Strategy
lazy from pymoo_stop.utils.validation import InputError
lazy from pymoo_stop.workflows import bend, compare, compare_sequence, load_results, write_report

__all__ = [
    "BBOBPSO",
    "DE",
    "EA",
    "MSSTO",
    "NSGA2",
    "SASCKT",
    "Advisor",
    "Auto",
    "BaseTask",
    "Batch",
    "Bending",
    "Callbacks",
    "Estimate",
    "Family",
    "Histogram",
    "InputError",
    "Instance",
    "Kind",
    "KnowledgeBase",
    "Objective",
    "Points",
    "Proposal",
    "Recorder",
    "Run",
    "Sources",
    "Space",
    "Stage",
    "Strategy",
    "SurrogateSearch",
    "Task",
    "Transfer",
    "TransferCallback",
    "TransferEvent",
    "TransferLog",
    "TransferSampling",
    "ValleyFollower",
    "Values",
    "bend",
    "compare",
    "compare_sequence",
    "compute_ecdf",
    "generate",
    "get_family",
    "get_instance",
    "get_problem",
    "load_results",
    "minimize",
    "optimum_coverage",
    "recorded_similarities",
    "save_instance",
    "similarity",
    "similarity_histogram",
    "source_distances",
    "summarize",
    "summarize_entries",
    "summarize_sequence",
    "write_report",
]
