import datetime as dt

import numpy as np
import pandas as pd
import pytest

from geoab_tasks.errors import DataError
from geoab_tasks.loading import LoadOptions, read_rows
from geoab_tasks.segments import fit_segments
from geoab_tasks.simulation.bookings import simulate_bookings, simulate_customers
from tests.loading.support import (
    decode_extras,
    get_note,
    read_content,
)

CONVERTED = np.arange(60) % 3 == 0


def read_visits(header, cells, **options):
    visits = {"visit_id": range(60), "variant": "a", "converted": CONVERTED}
    frame = pd.DataFrame(visits | {header: np.resize(cells, 60)})
    return read_rows("visits", frame, timezone="UTC", options=LoadOptions(**options))


def get_reason(header, cells=("x", "y")):
    (reason,) = read_visits(header, cells).extra_columns.values()
    return reason


def read_feature_columns(options=None, **features):
    lines = [
        f"{number};a;{number % 2};{';'.join(cells)}"
        for number, cells in enumerate(zip(*features.values(), strict=True))
    ]
    header = ";".join(["visit_id;variant;converted", *features])
    return read_content("visits", "\n".join([header, *lines]), **options or {})


@pytest.mark.parametrize(
    "header",
    [
        *("Name", "Ship-to Name", "firstName", "Guest name", "Cardholder", "Surname", "Customer"),
        *("E-mail (Shipping)", "Billing Address1", "Street", "Mobile number", "Tel", "client_ip"),
        *(
            "Date of birth",
            "Card Last4",
            "customer_ref",
            "device_id",
            "Order notes",
            "Billing First",
        ),
    ],
)
def test_personal_header_is_excluded(header):
    assert get_reason(header) == "personal data"


@pytest.mark.parametrize("cell", ["Kim <k@example.com>", "192.0.2.7", "+358 40 555 0101"])
def test_personal_values_are_excluded_under_any_header(cell):
    assert get_reason("field_3", [cell, "x"]) == "personal data"


@pytest.mark.parametrize(
    "header",
    [
        *("Product Name", "Customer type", "Email campaign", "Phone brand", "Billing City", "age"),
        *("mobile", "previous_orders", "spend_last_30d", "days_since_purchase", "Card brand"),
    ],
)
def test_attribute_header_is_included(header):
    assert get_reason(header) is None


def test_contact_flag_is_included():
    assert get_reason("has_phone", ["yes", "no"]) is None


@pytest.mark.parametrize("header", ["revenue", "Order Value", "clicked", "session_duration"])
def test_outcome_is_detected_by_header(header):
    assert get_reason(header) == "an outcome"


@pytest.mark.parametrize("default", ["0", "", "none"])
def test_outcome_is_detected_by_values(default):
    assert get_reason("x7", np.where(CONVERTED, np.arange(60) + 5, -1).astype(str)) == "an outcome"
    assert get_reason("x7", np.where(CONVERTED, "card", default)) == "an outcome"


def test_extra_option_overrides_exclusion():
    assert read_visits("revenue", [1, 2], extras=("revenue",)).categories == ["revenue"]


def test_placeholder_column_is_excluded_as_empty():
    assert get_reason("tier", ["NULL", "n/a"]) == "empty"


def test_frame_and_categories_are_valid_fit_segments_input():
    as_of = dt.date(2026, 10, 1)
    bookings = simulate_bookings(simulate_customers().head(400), end=as_of)
    rows = read_rows("bookings", bookings, timezone="Europe/Helsinki")
    options = {"as_of": as_of, "timezone": "Europe/Helsinki", "max_k": 4}
    fitted = fit_segments(rows.frame, categories=rows.categories, **options)
    expected = fit_segments(bookings, categories=rows.categories, **options)
    assert rows.categories
    pd.testing.assert_frame_equal(fitted.assignments, expected.assignments)


def test_label_variants_are_merged():
    rows = read_feature_columns(channel=["E-mail", "E-mail", "e–mail.", "A+", "A"])
    assert [visit["channel"] for visit in decode_extras(rows)] == ["E-mail"] * 3 + ["A+", "A"]
    assert get_note(rows, "'channel'", "'e–mail.' as 'E-mail'")


def test_features_are_numbers_or_text():
    rows = read_feature_columns(
        income=["1,5", "n/a"], zip=["00100", "2"], **{"Size Class": ['4" \\', "3"]}
    )
    assert decode_extras(rows) == [
        {"income": 1.5, "zip": "00100", "size_class": '4" \\'},
        {"income": None, "zip": "2", "size_class": "3"},
    ]


def test_invalid_cell_in_numeric_feature_raises():
    with pytest.raises(DataError, match=r"'#DIV/0!' in row 22.*--extra"):
        read_feature_columns(income=[*map(str, range(20)), "#DIV/0!"])


def test_excluded_columns_have_reasons():
    row_indices = range(300)
    features = {
        "session_id": ["u1"] * 300,
        "row": [str(number) for number in row_indices],
        "seen": ["2026-01-31 10:00"] * 300,
        "url": [f"/page/{number}" for number in row_indices],
        "device": ["phone"] * 300,
    }
    rows = read_feature_columns(**features)
    assert decode_extras(rows)[0] == {"device": "phone"}
    assert rows.extra_columns == {
        "device": None,
        "row": "row numbers",
        "seen": "dates or times",
        "url": "more than 250 values",
        "session_id": "personal data",
    }
    assert decode_extras(read_feature_columns({"extras": ("URL",)}, **features))[0] == {
        "url": "/page/0"
    }
