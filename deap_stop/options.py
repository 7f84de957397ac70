"""What the user has asked of a toolbox."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

import numpy as np

from deap_stop.individuals import AnyIndividual
from pymoo_stop.adapters.config import TransferConfig
from pymoo_stop.catalog.instance import Instance
from pymoo_stop.core.box import Bounds, parse_bounds
from pymoo_stop.core.variables import Variables, check_variables
from pymoo_stop.storage.knowledge_base import KnowledgeBase
from pymoo_stop.storage.metadata import Features
from pymoo_stop.storage.run_storage import RunStorage
from pymoo_stop.utils.failures import ExceptionTypes
from pymoo_stop.utils.validation import InputError


@dataclass(frozen=True)
class Options:
    """The registered problem, the bounds, and what is to be done with each run."""

    instance: Instance | None = None
    bounds: Bounds | None = None
    variables: Variables | None = None
    transfer: TransferConfig | None = None
    repair: Callable[[AnyIndividual], object] | None = None
    budget: int | None = None
    storage: RunStorage | None = None
    name: str = ""
    features: Features = field(default_factory=dict)
    valley: bool = False
    catch: ExceptionTypes = ()

    @property
    def is_active(self) -> bool:
        """Whether anything needs to see the runs."""
        return self.transfer is not None or self.storage is not None or self.valley or bool(self.catch)

    def with_task(
        self,
        bounds: Bounds | None,
        name: str = "",
        features: Features | None = None,
        variables: Variables | None = None,
    ) -> Options:
        """Return these options with the given `bounds`, `name`, `features` and `variables`."""
        options = replace(
            self,
            bounds=self.bounds if bounds is None else bounds,
            name=name or self.name,
            features=features or self.features,
            variables=check_variables(variables) or self.variables,
        )
        if options.bounds is not None:
            sides = options.bounds if isinstance(options.bounds, Iterable) else ()
            parse_bounds(options.bounds, max(map(np.size, sides), default=1))
        return options

    def get_knowledge_base(self) -> KnowledgeBase:
        """Return the registered problem's knowledge base."""
        return self.get_instance().knowledge_base

    def get_instance(self) -> Instance:
        """Return the registered problem."""
        if self.instance is None:
            raise InputError("This toolbox has no problem from deap_stop.register. Pass knowledge_base=.")
        return self.instance
