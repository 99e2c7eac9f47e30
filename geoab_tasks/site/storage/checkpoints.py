"""The optimizer state that a run publishes, which the next run and the server resume from."""

import datetime as dt
from dataclasses import dataclass

from pydantic_core import from_json
from sqlalchemy import Connection

from geoab_tasks.config.site import LearningSettings
from geoab_tasks.site.bandit.layout import SiteLayout
from geoab_tasks.site.bandit.optimizer import Optimizer
from geoab_tasks.site.storage.renames import read_renames
from geoab_tasks.warehouse.statements import load_sql

UNIX_EPOCH = dt.datetime.fromtimestamp(0, dt.UTC)


@dataclass(frozen=True)
class Checkpoint:
    """A row of geoab.site_checkpoints. The defaults describe a site with no previous run."""

    as_of: dt.datetime | None = None
    learning: LearningSettings | None = None
    seen_until: dt.datetime = UNIX_EPOCH  # Events before this time have been read.
    counted_until: dt.datetime = UNIX_EPOCH  # Visits before this time have been counted.
    optimizer: str | None = None  # `Optimizer.to_dict()` as JSON
    layout_version: int = 0

    def restore_optimizer(
        self, slots: dict[str, list[str]], settings: LearningSettings, renamed: dict[str, str]
    ) -> Optimizer:
        """Return the stored optimizer updated to `slots`, or a new one with `settings`."""
        optimizer = self.load_optimizer()
        if optimizer is None:
            return Optimizer(slots, **settings.model_dump())
        optimizer.set_slots(slots, renamed=renamed)
        return optimizer

    def load_optimizer(self) -> Optimizer | None:
        return None if self.optimizer is None else Optimizer.from_dict(from_json(self.optimizer))

    def read_renames(
        self, connection: Connection, market: str, layout: SiteLayout
    ) -> dict[str, str]:
        """Map the optimizer's slot names to those in `layout`, where they differ."""
        version = self.layout_version
        return read_renames(connection, market, [version], layout).get(version, {})


def read_checkpoint(
    connection: Connection, market: str, *, before: dt.datetime | None = None
) -> Checkpoint:
    """Return the latest checkpoint of live visits that is not withdrawn, or the default one."""
    parameters = {"market": market, "before": before}
    row = connection.execute(load_sql("site/checkpoint"), parameters).one_or_none()
    if row is None:
        return Checkpoint()
    learning = LearningSettings(**row.learning)
    return Checkpoint(**{**row._mapping, "learning": learning})
