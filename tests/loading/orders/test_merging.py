"""Several rows per order in one file: lines, repeated totals and overlapping exports."""

from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from geoab_tasks.errors import DataError
from geoab_tasks.loading import LoadOptions, read_rows
from geoab_tasks.simulation.order_lines import simulate_lines, sum_lines
from tests.loading.support import (
    INVOICE_COLUMNS,
    INVOICE_LINES,
    decode_extras,
    get_amounts,
    get_note,
    read_content,
    read_orders,
    to_list,
)

ONCE = {"repeats": "once"}
SEEDS = st.integers(0, 10_000)


def read_amounts(frame, **options):
    return get_amounts(read_rows("orders", frame, timezone="UTC", options=LoadOptions(**options)))


def repeat_orders(lines, order_ids):
    copies = lines[lines["order_id"].isin(order_ids)]
    return pd.concat([lines, copies]).sort_values("ordered_at", kind="stable")


def find_order_id(lines, line_count):
    line_counts = lines["order_id"].value_counts(sort=False)
    return line_counts.index[line_counts == line_count][0]


def test_repeated_totals_are_detected_despite_one_outlier():
    columns = {
        "order_id": list("aabbccddb"),
        "amount": ["12", "12", "7", "7", "9", "9", "4", "6", "-7"],
    }
    with pytest.raises(DataError, match=r"'amount'.*--repeats sum .* --repeats once"):
        read_orders(**columns)
    assert get_amounts(read_orders(**columns, options=ONCE)) == {"a": 12, "b": 0, "c": 9, "d": 6}


def test_repeated_total_on_distinct_products_requires_repeats():
    columns = {"order_id": list("aabb"), "amount": ["8", "8", "5", "5"], "SKU": list("wxyz")}
    with pytest.raises(DataError, match=r"'amount'.* 2 of the 2 ids.*--repeats once"):
        read_orders(**columns)
    assert get_amounts(read_orders(**columns, options=ONCE)) == {"a": 8, "b": 5}
    assert get_amounts(read_orders(**columns, options={"repeats": "sum"})) == {"a": 16, "b": 10}


def test_refund_on_first_repeated_row_is_kept():
    rows = read_orders(order_id=list("aa"), amount=["8", "8"], Refund=["3", ""], options=ONCE)
    assert get_amounts(rows) == {"a": 5}


def test_order_level_refund_and_shipping_count_once():
    columns = {
        "order_id": list("aabbcc"),
        "Price": ["10", "20", "30", "40", "50", "60"],
        "Shipping": ["5", "5", "5", "5", "6", "6"],
        "refunded_amount": ["4", "4", "8", "8", "1", "1"],
    }
    options = {"columns": {"amount": "Price+Shipping"}}
    assert get_amounts(read_orders(**columns, options=options)) == {"a": 31, "b": 67, "c": 115}
    one_order = {name: cells[:2] for name, cells in columns.items()}
    with pytest.raises(DataError, match=r"'Shipping'.*--repeats once"):
        read_orders(**one_order, options=options)
    assert get_amounts(read_orders(**one_order, options=options | ONCE)) == {"a": 31}


def test_line_level_refunds_are_summed():
    rows = read_orders(
        order_id=list("aaabb"),
        amount=["10", "10", "7", "3", "4"],
        refunded_amount=["10", "10", "", "1", "2"],
    )
    assert get_amounts(rows) == {"a": 7, "b": 4}


@pytest.mark.parametrize("order_ids", ["pqrpqr", "ppqqrr"])
def test_last_version_of_order_applies(order_ids):
    amounts = {"p": ["11", "11"], "q": ["22", "22"], "r": ["33", "38"]}
    columns = {"order_id": list(order_ids), "amount": [amounts[i].pop(0) for i in order_ids]}
    with pytest.raises(DataError, match="--repeats once"):
        read_orders(**columns)
    assert get_amounts(read_orders(**columns, options=ONCE)) == {"p": 11, "q": 22, "r": 38}


@given(SEEDS, st.booleans(), st.booleans())
def test_lines_are_summed_in_any_row_order(seed, has_sku, is_shuffled):
    lines = simulate_lines(seed, has_sku=has_sku)
    exported = lines.sample(frac=1, random_state=seed) if is_shuffled else lines
    assert read_amounts(exported) == sum_lines(lines)


@given(SEEDS, st.booleans(), st.booleans(), st.integers(6, 60))
def test_overlapping_exports_are_not_double_counted(seed, has_sku, is_sorted, overlap_count):
    lines = simulate_lines(seed, has_sku=has_sku)
    order_numbers = lines["order_id"].astype(int)
    exported = pd.concat([lines[order_numbers < 20 + overlap_count], lines[order_numbers >= 20]])
    if is_sorted:
        exported = exported.sort_values("ordered_at", kind="stable")
    with pytest.raises(DataError, match="--repeats once"):
        read_amounts(exported)
    assert read_amounts(exported, **ONCE) == sum_lines(lines)


@given(SEEDS, st.booleans(), st.integers(0, 98))
def test_sorted_overlap_of_two_orders_raises(seed, has_sku, number):
    lines = simulate_lines(seed, has_sku=has_sku)
    assume(not lines.duplicated().any())
    exported = repeat_orders(lines, [str(number), str(number + 1)])
    with pytest.raises(DataError, match=r"--repeats sum .* --repeats once"):
        read_amounts(exported)
    assert read_amounts(exported, **ONCE) == sum_lines(lines)


@pytest.mark.parametrize(("has_sku", "line_count"), [(True, 1), (True, 2), (False, 2)])
def test_sorted_overlap_of_one_order_raises(has_sku, line_count):
    lines = simulate_lines(0, has_sku=has_sku)
    exported = repeat_orders(lines, [find_order_id(lines, line_count)])
    with pytest.raises(DataError, match=r"--repeats sum .* --repeats once"):
        read_amounts(exported)
    assert read_amounts(exported, **ONCE) == sum_lines(lines)
    assert read_amounts(exported, repeats="sum") == sum_lines(exported)


def test_only_improbable_duplicates_raise_if_lines_repeat():
    lines = simulate_lines(0, has_sku=True)
    single_id, large_id = find_order_id(lines, 1), find_order_id(lines, 4)
    repeated = lines[lines["order_id"].duplicated()].drop_duplicates("order_id").tail(5)
    lines = repeat_orders(pd.concat([lines, repeated]), [single_id])
    rows = read_rows("orders", lines, timezone="UTC")
    assert get_amounts(rows) == sum_lines(lines)
    assert get_note(rows, "'amount'", "summed as equal lines")
    with pytest.raises(DataError, match="--repeats once"):
        read_amounts(repeat_orders(lines, [large_id]))


@given(SEEDS, st.booleans())
def test_repeated_totals_are_never_summed(seed, has_sku):
    lines = simulate_lines(seed, has_sku=has_sku)
    expected = sum_lines(lines)
    exported = lines.assign(amount=lines["order_id"].map(expected))
    refund = exported.iloc[[np.random.default_rng(seed).integers(len(exported))]].assign(
        amount=-1.0
    )
    expected[refund["order_id"].item()] = round(expected[refund["order_id"].item()] - 1, 6)
    exported = pd.concat([exported, refund])
    with suppress(DataError):
        assert read_amounts(exported) == expected
    assert read_amounts(exported, **ONCE) == expected


def test_cancellation_on_first_line_cancels_order():
    rows = read_orders(
        order_id=list("aab"),
        amount=["4", "6", "9"],
        location_id=["Oulu", "", "Pori"],
        ordered_at=["2026-01-31", "", "2026-01-31"],
        cancelled_at=["2026-02-01", "", ""],
    )
    assert (len(rows.frame), rows.refused, get_amounts(rows)) == (2, 0, {"b": 9})


def test_blank_line_amount_is_reported():
    rows = read_orders(order_id=list("aaa"), amount=["1", "2", ""])
    assert get_note(rows, "amount", "blank", " 1 row")


def test_lines_merge_into_one_booking():
    rows = read_content("bookings", INVOICE_LINES, columns=INVOICE_COLUMNS)
    assert to_list(rows.frame["amount"]) == [15.5, 9.5]
    assert to_list(rows.frame["user_id"]) == ["17850", None]
    assert rows.frame["booked_at"].dt.strftime("%H:%M").tolist() == ["10:00", "11:00"]
    assert decode_extras(rows) == [{"country": "Finland"}, {"country": "Sweden"}]
    assert rows.extra_columns["product"] == "values differ between the lines of one booking"


def test_repeated_line_amount_requires_repeats():
    lines = {"order_id": ["1", "1", "2"], "amount": ["30", "30", "5"]}
    with pytest.raises(DataError, match=r"--repeats sum .* --repeats once"):
        read_orders(**lines)
    assert to_list(read_orders(**lines, options={"repeats": "once"}).frame["amount"]) == [30, 5]
    assert to_list(read_orders(**lines, options={"repeats": "sum"}).frame["amount"]) == [60, 5]
    assert to_list(read_orders(**lines | {"amount": ["30", "", ""]}).frame["amount"]) == [30, None]


def test_distant_line_times_raise_unless_rare():
    columns = {"order_id": ["1", "1"], "ordered_at": ["2026-01-31", "2026-03-31"]}
    with pytest.raises(DataError, match=r"an hour or more apart.*order_id=order_id\+ordered_at"):
        read_orders(**columns)
    rows = read_orders(order_id=list("112233"), ordered_at=["2026-03-31"] + ["2026-01-31"] * 5)
    assert get_note(rows, " 1 id ", "order_id=order_id+ordered_at")


def test_partially_cancelled_order_raises():
    with pytest.raises(DataError, match="Row 3 is not cancelled"):
        read_orders(order_id=["1", "1"], amount=["1", "2"], cancelled_at=["2026-02-01", ""])
