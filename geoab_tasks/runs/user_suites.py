"""Runs a market's own Expectation Suites on its sources, for `extract` and `geoab check`.

Great Expectations is slow to import, so only a market that has suites imports it here.
"""

import datetime as dt
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING
from zoneinfo import ZoneInfo

from geoab_tasks.config import Market, get_home_directory
from geoab_tasks.config.validation import UserSuite
from geoab_tasks.errors import ConfigError, describe_unknown_name
from geoab_tasks.formatting import format_count, format_timestamp
from geoab_tasks.runs.artifacts import JsonArtifact
from geoab_tasks.runs.source_batch import WarehouseBatch
from geoab_tasks.validation.results import CheckResult
from geoab_tasks.warehouse.sources import Sources
from geoab_tasks.warehouse.time_ranges import TimeRange

if TYPE_CHECKING:
    from geoab_tasks.validation.user_suites.privacy import Privacy

USER_SUITE_RESULTS = JsonArtifact("user_suite_results", list[CheckResult])
_ALTERNATIVE_INPUTS = {"orders": "daily_orders", "daily_orders": "orders"}
_NEEDS_TEXT = re.compile("regex|like_pattern|value_lengths")  # a pattern of expectation types


def evaluate_user_suites(sources: Sources, market: Market) -> list[CheckResult]:
    """Run the suites of the inputs that `sources` has read. An invalid suite is a failed result."""
    return [
        result
        for suite in market.validation.suites
        for result in _evaluate_suite(sources, market, suite)
    ]


def check_user_suite(sources: Sources, market: Market, suite: UserSuite) -> str:
    """Describe `suite` without reading any row. Raises ConfigError if a run could not use it."""
    from geoab_tasks.validation.user_suites.arguments import adapt_expectation
    from geoab_tasks.validation.user_suites.files import read_suite_file

    _, expectations = read_suite_file(get_home_directory() / suite.file)
    relation = sources.find(suite.input)
    if relation is None:
        raise ConfigError(f"the market has no {suite.input}.")
    batch = WarehouseBatch(suite.input, relation.select_source_rows(), market)
    _build_privacy(batch, suite)
    messages = []
    for number, expectation in enumerate(expectations, 1):
        try:
            kwargs = adapt_expectation(expectation, batch).kwargs
            if _NEEDS_TEXT.search(expectation.type):
                batch.require_text_column(kwargs["column"])
            for regex in [kwargs["regex"]] if "regex" in kwargs else kwargs.get("regex_list", ()):
                batch.require_valid_regex(regex)
            if query := kwargs.get("unexpected_rows_query"):
                batch.require_valid_query(query)
        except ConfigError as error:
            messages.append(f"expectation {number}: {error}")
    if messages:
        raise ConfigError(" ".join(messages))
    return f"{format_count(len(expectations), 'expectation')} on {suite.input}, as {suite.severity}"


def _evaluate_suite(sources: Sources, market: Market, suite: UserSuite) -> Iterator[CheckResult]:
    rows, alternative = (
        sources.select_source_rows(suite.input),
        _ALTERNATIVE_INPUTS.get(suite.input),
    )
    if rows is None and not (alternative and sources.select_source_rows(alternative)):
        return
    from geoab_tasks.validation.user_suites.files import read_suite_file
    from geoab_tasks.validation.user_suites.reporting import SuiteReporter
    from geoab_tasks.validation.user_suites.runner import SuiteRunner

    path = get_home_directory() / suite.file
    description = f"{suite.file}, on the source rows of {suite.input}"
    try:
        if rows is None:
            raise ConfigError(f"its input is {suite.input}, but the run reads {alternative}.")
        name, expectations = read_suite_file(path)
        batch = WarehouseBatch(suite.input, rows, market)
        privacy = _build_privacy(batch, suite)
    except ConfigError as error:
        reporter = SuiteReporter(path.stem, description, suite.severity)
        yield reporter.report_error(f"{suite.file}: {error}")
        return
    description += _describe_range(rows.time_range, market)
    outcomes = SuiteRunner(batch, privacy).run(expectations)
    reporter = SuiteReporter(name, description, suite.severity)
    yield from reporter.report_outcomes(expectations, outcomes, privacy)


def _build_privacy(batch: WarehouseBatch, suite: UserSuite) -> "Privacy":
    from geoab_tasks.validation.user_suites.privacy import Privacy

    # Loaded rows have the column also if all its values are null.
    user_id_column = batch.rows.source_names.get("user_id", "user_id")
    for name in suite.show_values:
        if name not in batch.columns:
            raise ConfigError(
                f"show_values: {describe_unknown_name('column', name, batch.columns)}"
            )
        if name == user_id_column:
            raise ConfigError(f"show_values must not list {name!r}, which holds user ids.")
    public_columns = batch.list_public_columns().union(suite.show_values) - {user_id_column}
    return Privacy(frozenset(public_columns), user_id_column)


def _describe_range(time_range: TimeRange, market: Market) -> str:
    def format_bound(bound: dt.date) -> str:
        if not isinstance(bound, dt.datetime):
            return format_timestamp(bound)
        local_time = bound.astimezone(ZoneInfo(market.timezone))
        return format_timestamp(local_time.date() if local_time.time() == dt.time() else local_time)

    bounds = {"from": time_range.start, "before": time_range.stop}
    parts = [f" {word} {format_bound(bound)}" for word, bound in bounds.items() if bound]
    return " and".join(parts)
