"""Speed through every interface. Run nothing else on the machine meanwhile."""

from benchmarks.sections import main
from benchmarks.speed import backbone, commands, evaluation, features, storage, transfer

main(
    __doc__,
    backbone.show_engine,
    backbone.show_families,
    backbone.show_fronts,
    backbone.show_bits,
    evaluation.show_deap,
    evaluation.show_pymoo,
    transfer.show_study,
    transfer.show_overhead,
    transfer.show_with_fronts,
    transfer.show_methods,
    features.show_solving,
    features.show_tools,
    storage.show_directories,
    commands.show_startup,
    commands.show_workers,
    commands.show_scaling,
    commands.show_studies,
)
