"""The engine's backbones in a study."""

from collections.abc import Sequence

import numpy as np

from pymoo_stop.adapters.algorithms.base import Host, Transferred
from pymoo_stop.adapters.algorithms.engine_adapter import EngineAdapter
from pymoo_stop.adapters.config import TransferConfig
from pymoo_stop.core.evaluation_log import EvaluationLog
from pymoo_stop.core.points import Points
from pymoo_stop.core.space import Space
from pymoo_stop.core.values import Values
from pymoo_stop.engine.backbones import BBOBPSO, Backbone, Search
from pymoo_stop.engine.loop import BatchTransfer, run_generations
from pymoo_stop.engine.meter import Meter
from pymoo_stop.problems.tasks import BaseTask
from pymoo_stop.sources.sources import Sources
from pymoo_stop.transfer.loop import InjectionLoop


class EngineHost(Host):
    """Runs `backbone`: a batch of runs together or, with a stepwise method, one run in the injection loop."""

    def __init__(self, backbone: Backbone) -> None:
        self.backbone = backbone
        self.batch_size = backbone.size
        self.hits_center = isinstance(backbone, BBOBPSO)

    def describe_incompatibility(self, task: BaseTask) -> str | None:
        return None if self.backbone.is_multi_objective else super().describe_incompatibility(task)

    def takes_space(self, space: Space) -> bool:
        return self.backbone.takes_space(space)

    def compute_runs(
        self, meter: Meter, rngs: Sequence[np.random.Generator], config: TransferConfig
    ) -> list[Transferred]:
        strategy = config.method.strategy
        sources = config.load_sources(meter.space)
        if strategy is not None and strategy.stepwise and sources is not None:
            loop = InjectionLoop(EvaluationLog(meter.dim), meter.budget)
            loop.add_method(config.start_method(sources, loop.log, rngs[0]))
            search = EngineAdapter(self.backbone, meter, rngs[0], loop).run()
            transferred = Transferred.from_logs([(0, loop.events)])
        else:
            search, transferred = self._run_batch(meter, rngs, config, sources)
        x, f = search.get_population()
        meter.populations = [Points(meter.space.from_unit(x[run]), Values.of(f[run])) for run in range(len(x))]
        return transferred

    def _run_batch(
        self, meter: Meter, rngs: Sequence[np.random.Generator], config: TransferConfig, sources: Sources | None
    ) -> tuple[Search, list[Transferred]]:
        transfer = None
        if sources is not None and config.method.strategy is not None:
            transfer = BatchTransfer(config.method, config.method.strategy, sources, config.features, rngs)
        transferred = []
        steps = run_generations(self.backbone, meter, rngs, transfer)
        while True:
            start = meter.spent
            step = next(steps)
            if sources is not None and step.sources is not None:
                runs, slots = np.nonzero(step.sources >= 0)
                survived = (step.search.numbers[runs] == start + slots[:, None]).any(axis=1)
                transferred.append(
                    Transferred(runs, start + slots, sources.indices[step.sources[runs, slots]], survived)
                )
            if meter.finished:
                return step.search, transferred
