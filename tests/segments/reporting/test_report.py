import re
from dataclasses import replace

from geoab_tasks.segments.pipeline import tasks
from geoab_tasks.simulation.bookings import CATEGORIES
from tests.segments.support import BOOKINGS, RUN_DATES, load_bookings, publish_run, read_table


def test_the_report_escapes_levels_and_contains_no_user_id(store):
    tiers = BOOKINGS["tier"].replace({"Fine dining": "<b>$x^$</b>"})
    bookings = BOOKINGS.assign(tier=tiers, user_id="secret-" + BOOKINGS["user_id"], note=1.5)
    load_bookings(store, bookings)
    tasks.report(publish_run(store, RUN_DATES[0], validate=tasks.validate))
    ((summary, html),) = read_table(store, "reports")[["summary", "html"]].to_numpy()
    assert "&lt;b&gt;$x^$&lt;/b&gt;" in html
    assert "<b>$x" not in html
    assert "secret-" not in html + summary
    assert "Categories used: cuisine" in summary
    assert "Columns left out: note" in summary


def test_spend_has_the_currency(store):
    run = publish_run(load_bookings(store), RUN_DATES[2])
    readout = run.market.readout.model_copy(update={"currency": "€"})
    tasks.report(replace(run, market=run.market.model_copy(update={"readout": readout})))
    (html,) = read_table(store, "reports")["html"]
    card_amounts = re.findall(r'Spend per booking</td><td class="n">(.)', html)
    assert card_amounts == ["€"] * len(read_table(store, "segments"))
    assert f"€{read_table(store, 'segment_backtests')['spend_per_customer'].min():.2f}" in html


def test_the_report_counts_the_moves_since_the_previous_run(store):
    publish_run(load_bookings(store), RUN_DATES[0])
    tasks.report(publish_run(store, RUN_DATES[2]))
    moved_count = len(read_table(store, "segment_moves").dropna())
    (html,) = read_table(store, "reports")["html"]
    assert f"2 Mar 2026, {moved_count} customer" in html


def test_a_short_history_without_categories_is_published_and_reported(store):
    bookings = BOOKINGS[BOOKINGS["booked_at"] > "2026-03-20"]
    load_bookings(store, bookings.drop(columns=[*CATEGORIES, "cancelled_at"]))
    tasks.report(publish_run(store, RUN_DATES[2], min_k=3))
    assert read_table(store, "segment_backtests").empty
    assert len(read_table(store, "segment_assignments")) > 200
    assert len(read_table(store, "reports")) == 1
