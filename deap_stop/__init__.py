"""Sequential transfer optimization for DEAP: problems, seeding, injection and recording."""

from deap_stop.fitness import Fitness
from deap_stop.individuals import Individual, MaxIndividual
from deap_stop.registration import register
from deap_stop.seeding import Seeded, seed_population
from deap_stop.switches import follow_valley, get_estimate, inject, record, transfer_log
from pymoo_stop.storage.knowledge_base import KnowledgeBase
from pymoo_stop.utils.validation import InputError

__all__ = [
    "Fitness",
    "Individual",
    "InputError",
    "KnowledgeBase",
    "MaxIndividual",
    "Seeded",
    "follow_valley",
    "get_estimate",
    "inject",
    "record",
    "register",
    "seed_population",
    "transfer_log",
]
