"""A segments run on the overview."""

from playwright.sync_api import expect

from geoab_tasks.config import read_config
from geoab_tasks.formatting import format_estimate
from geoab_tasks.loading import load
from tests.loading.support import run_segments
from tests.segments.support import BOOKINGS, RUN_DATES
from tests.support import run_query


def test_overview_shows_the_value_of_a_segments_run(up):
    market = read_config(up.geoab.home).get_market("crm")
    load(up.store, market, "bookings", BOOKINGS)
    run_segments(up.store, market, RUN_DATES[0])
    query = "select sum(expected_revenue) from geoab.current_segment_values where market = 'crm'"
    total = format_estimate(run_query(up.store, query)["sum"].item(), "€")
    with up.open_browser() as page:
        expect(page.locator("#crm")).to_contain_text(f"About {total} of revenue is expected")
