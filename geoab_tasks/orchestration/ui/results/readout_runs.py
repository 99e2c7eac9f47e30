"""The DAG runs behind an experiment's page: "Read out now", its progress, and failures."""

import datetime as dt
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

from fastapi import HTTPException
from sqlalchemy import Connection

from geoab_tasks.config import Market
from geoab_tasks.formatting import format_day
from geoab_tasks.orchestration.names import get_dag_id
from geoab_tasks.orchestration.standalone import metadata
from geoab_tasks.runs.history import find_latest_attempt_of_run
from geoab_tasks.window import Window

if TYPE_CHECKING:
    from geoab_tasks.experiments.published import PublishedReadout
    from geoab_tasks.experiments.reporting.page import ExperimentPage
    from geoab_tasks.geo.design.experiment import Experiment


@dataclass(frozen=True)
class ReadoutRuns:
    market: Market
    latest: metadata.RunRecord | None  # the last one created
    requested: metadata.RunProgress | None

    @classmethod
    def from_metadata(cls, market: Market, requested_run_id: str | None = None) -> Self:
        dag_id = get_dag_id("readout", market.name)
        latest = metadata.find_newest_run(dag_id)
        requested = metadata.find_run(dag_id, requested_run_id) if requested_run_id else None
        return cls(market, latest, metadata.get_run_progress(requested) if requested else None)

    @property
    def dag_id(self) -> str:
        return get_dag_id("readout", self.market.name)

    @property
    def latest_number(self) -> int:
        return self.latest.id if self.latest else 0

    @property
    def skip_reason(self) -> str | None:
        """Why the requested run had nothing to read."""
        if self.requested and self.requested.run.state == "success":
            return metadata.get_stop_reason(self.requested.run)
        return None

    def get_next_as_of(self, published: "PublishedReadout | None") -> dt.date:
        """Return today, capped at `latest_as_of`, but never a date that cannot become current."""
        default = self.market.get_run_as_of("readout", dt.datetime.now(dt.UTC))
        as_of = Window.from_as_of(default, self.market.timezone).date
        return max(as_of, published.as_of) if published else as_of

    def find_failure(self, page: "ExperimentPage") -> str | None:
        """Return why the latest run failed, if it could have changed what `page` shows."""
        run, published = self.latest, page.published
        if run is None or run.state != "failed" or page.row.state in ("Planned", "Cancelled"):
            return None
        launched_at = page.history[-1].time
        if run.end_date and run.end_date < launched_at:
            return None
        is_requested = self.requested is not None and self.requested.run.id == run.id
        if published and published.readout.is_final and not (page.row.is_outdated or is_requested):
            return None
        return metadata.get_stop_reason(run)

    def find_working_as_of(self, connection: Connection) -> dt.date | None:
        """Return the date that the data supports, if the latest run failed for its own."""
        attempt = self.latest and find_latest_attempt_of_run(
            connection, "readout", self.market.name, self.latest.run_id
        )
        return attempt.working_as_of if attempt else None

    def find_authors(self, run_ids: Iterable[str | None]) -> dict[str, str]:
        """Return, by run id, the user who triggered it, if there is one."""
        return metadata.read_run_authors(self.dag_id, set(filter(None, run_ids)))

    def start_run(
        self,
        experiment: "Experiment",
        published: "PublishedReadout | None",
        previous_number: int,
        author: str,
        requested_as_of: dt.date | None = None,
    ) -> str:
        """Trigger a run, and return its id. The same arguments give the same run.

        Raises HTTPException 409 if no run could read `experiment`, or become its current one.
        """
        name, as_of = experiment.name, requested_as_of or self.get_next_as_of(published)
        if published and as_of < published.as_of:
            raise HTTPException(
                409, f"{name} has a later readout, of {format_day(published.as_of)}."
            )
        if experiment.is_cancelled:
            raise HTTPException(409, f"{name} is cancelled, and has no readout.")
        if experiment.start >= as_of:
            raise HTTPException(
                409,
                f"{name} starts on {format_day(experiment.start)}, and a readout now reads only "
                f"the days before {format_day(as_of)}.",
            )
        state = name, len(experiment.amendments), experiment.stopped_on, previous_number
        run_id = f"page__{as_of}__{zlib.crc32(repr(state).encode()):08x}"
        metadata.trigger_run(self.dag_id, run_id=run_id, conf={"as_of": str(as_of)}, author=author)
        return run_id
