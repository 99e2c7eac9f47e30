"""The suites of a site's staged visits. They run before any training."""

import datetime as dt
from collections.abc import Iterator

import pandas as pd
from great_expectations import expectations as gxe

from geoab_tasks.runs.run import Run
from geoab_tasks.site.bandit.pages import MAX_VALUES
from geoab_tasks.site.bandit.sample_ratio import (
    MAX_HOLDOUT_Z_SCORE,
    compare_holdout_shares,
    describe_mismatch,
)
from geoab_tasks.site.pipeline.artifacts import (
    DAYS,
    DUPLICATE_VISIT_IDS,
    LOG_QUALITY,
    SNAPSHOT,
    VISITS,
)
from geoab_tasks.site.pipeline.log_extraction import LOG_SLOT
from geoab_tasks.site.storage.snapshot import VisitSnapshot
from geoab_tasks.site.traffic.monitor import MAX_VISITS_WITHOUT_CONVERSION
from geoab_tasks.validation import checks
from geoab_tasks.validation.checks import Check, Suite
from geoab_tasks.validation.expectations import ExpectColumnsToBeFinite, FrameExpectation
from geoab_tasks.validation.measurement import Measurement


def build_site_checks(run: Run) -> list[Check]:
    """Return the checks for the run's source, live visits or past logs, and the common ones."""
    snapshot = run.read_json(SNAPSHOT)
    is_live = snapshot.source == "live"
    visits = run.read_frame(VISITS, ["is_due", "converted", "probability" if is_live else "page"])
    suite = Suite("visits", visits, "The visits that the run learns from")
    due_visits = visits[visits["is_due"]]
    conversions = ExpectSomeVisitsToConvert(
        earlier_visits=snapshot.counted.visits - len(due_visits),
        earlier_conversions=snapshot.counted.conversions - int(due_visits["converted"].sum()),
    )
    return [
        *(_iterate_live_checks if is_live else _iterate_log_checks)(run, suite, snapshot),
        Check("some_visits_convert", suite, conversions, severity="warn"),
    ]


def _iterate_log_checks(run: Run, suite: Suite, snapshot: VisitSnapshot) -> Iterator[Check]:
    quality, variant_count = run.read_json(LOG_QUALITY), len(snapshot.choices[LOG_SLOT])
    yield Check(
        "visits_exist",
        suite,
        gxe.ExpectTableRowCountToBeBetween(min_value=1),
        "No logged visit before as_of can be used.",
        depends_on_as_of=True,
    )
    duplicates = run.read_frame(DUPLICATE_VISIT_IDS)
    yield checks.check_duplicate_keys(
        "visit_ids_are_unique", "visits.keys", duplicates, "visit ids"
    )
    yield checks.check_invalid_share(
        "visits_are_complete",
        suite,
        quality.incomplete_rows,
        quality.rows,
        "visits lack a variant or an outcome, and are excluded",
        run.market.validation.max_bad_row_share,
    )
    yield Check(
        "variants_are_few_enough",
        suite,
        gxe.ExpectColumnUniqueValueCountToBeBetween(column="page", max_value=MAX_VALUES),
        f"The logs have {variant_count:,} variants; the limit is {MAX_VALUES}. "
        "Is `variant` mapped to the right column?",
    )
    yield Check("variants_can_be_compared", suite, ExpectVariantsToBeComparable(), severity="warn")


def _iterate_live_checks(run: Run, suite: Suite, snapshot: VisitSnapshot) -> Iterator[Check]:
    message = "visits were logged with a probability outside [0, 1]"
    yield checks.check_column_in_range(
        "probabilities_are_valid", suite, "probability", message, 0, 1
    )
    yield Check("finite_probabilities", suite, ExpectColumnsToBeFinite(column_list=["probability"]))
    days = Suite("visits.days", run.read_frame(DAYS), "The site's visits, summed by day")
    holdout = ExpectHoldoutToHaveItsShare(sticky_days=run.market.site.sticky_days)
    yield Check("holdout_has_its_share", days, holdout, severity="warn")
    if not snapshot.is_adapting:  # A site without slots records no visits.
        return
    today = snapshot.counted_until.astimezone(run.window.zone).date()
    traffic = ExpectVisitsToContinue(
        since=today - dt.timedelta(days=1), waiting_visits=snapshot.waiting.visits
    )
    yield Check("visits_keep_coming", days, traffic, severity="warn")


class ExpectVariantsToBeComparable(FrameExpectation):
    template = "The logs must have more than one variant."

    def measure(self, frame: pd.DataFrame) -> Iterator[Measurement]:
        count = frame["page"].nunique()
        message = "The logs have only one variant, so there is nothing to compare."
        yield Measurement(count, message, low=2 if count else 0)


class ExpectSomeVisitsToConvert(FrameExpectation):
    template = f"One of the first {MAX_VISITS_WITHOUT_CONVERSION:,} visits must convert."
    earlier_visits: int  # counted by earlier runs
    earlier_conversions: int

    def measure(self, frame: pd.DataFrame) -> Iterator[Measurement]:
        converted = frame.loc[frame["is_due"], "converted"]
        visits = self.earlier_visits + len(converted)
        conversions = self.earlier_conversions + int(converted.sum())
        yield Measurement(
            0 if conversions else visits,
            f"None of {visits:,} visits has converted. Are conversions being recorded?",
            high=MAX_VISITS_WITHOUT_CONVERSION,
            observed=f"{conversions:,} of {visits:,}",
        )


class ExpectHoldoutToHaveItsShare(FrameExpectation):
    """Tests for a sample ratio mismatch."""

    template = "The holdout must have its configured share of the last 7 days' visits."
    sticky_days: int

    def measure(self, frame: pd.DataFrame) -> Iterator[Measurement]:
        for week in compare_holdout_shares(frame, self.sticky_days).tail(1).itertuples():
            yield Measurement(
                week.z_score,
                describe_mismatch(week.observed, week.expected),
                high=MAX_HOLDOUT_Z_SCORE,
                observed=f"{week.observed:,.0f} of about {week.expected:,.0f}",
            )


class ExpectVisitsToContinue(FrameExpectation):
    template = "A site that has had visits must have one on or after $since."
    since: dt.date
    waiting_visits: int  # recorded, but not yet counted in the batch

    def measure(self, frame: pd.DataFrame) -> Iterator[Measurement]:
        has_stopped = len(frame) and frame["date"].max() < pd.Timestamp(self.since)
        yield Measurement(
            int(has_stopped and not self.waiting_visits),
            "No visit has been recorded for over a day. Is `geoab serve` running and reachable?",
            high=0,
            observed=f"{frame['date'].max():%Y-%m-%d}" if len(frame) else "no visits",
        )
