"""What one of the user's hooks requests of a pymoo run."""

from dataclasses import dataclass, field

from pymoo_stop.adapters.config import TransferConfig
from pymoo_stop.storage.metadata import Features, create_id
from pymoo_stop.storage.run_storage import RunStorage


@dataclass
class Subscription:
    """The transfer of `config`, and the recording in `storage` under `name` and `features`.

    `token` is the same in every copy of the hook, so that a run serves it once.
    """

    config: TransferConfig
    storage: RunStorage | None = None
    name: str = ""
    features: Features = field(default_factory=dict)
    token: str = field(default_factory=create_id)
