"""A design run states one start date, whatever moved it."""

import pytest

from geoab_tasks.formatting import format_day
from geoab_tasks.geo.pipeline import tasks
from geoab_tasks.geo.pipeline.artifacts import AVAILABILITY
from tests.experiments.support import fill_store, get_test_date
from tests.support import make_market, run_tasks

PASSED = "the date in geo.start has passed"
RESERVED = "launched experiments reserve too much of the market until then"


@pytest.mark.parametrize(
    ("start_offset", "is_launched", "expected_offset", "expected_reason"),
    [
        (10, False, 10, None),
        (0, False, 3, PASSED),
        (10, True, 28, RESERVED),
        (0, True, 28, f"{PASSED}, and {RESERVED}"),
    ],
)
def test_the_only_date_named_is_the_planned_start(
    store, start_offset, is_launched, expected_offset, expected_reason
):
    shop = fill_store(store)
    if is_launched:
        shop.launch()
    market = make_market(geo={"start": get_test_date(start_offset)})
    run = run_tasks(store, "geo", get_test_date(3), tasks.extract, market=market)
    start = get_test_date(expected_offset)
    assert run.read_json(AVAILABILITY).start == start
    expected_warning = f"The test is planned from {format_day(start)}, because {expected_reason}."
    assert run.read_extraction().warnings == ([expected_warning] if expected_reason else [])
