import datetime as dt
import math

import pytest

from geoab_tasks import formatting


@pytest.mark.parametrize(
    ("style", "value", "expected"),
    [
        ("number", -12345.6, "−12,346"),
        ("number", None, "–"),
        ("percent", 0.1234, "12.3%"),
        ("percent", math.inf, "–"),
        ("change", 0.02, "+2.0%"),
        ("change", -0.00001, "0.0%"),
        ("decimal", 0.012345, "0.0123"),
        ("decimal", 12345.6, "12,346"),
        ("compact", 1_250_000, "1.25M"),
        ("compact", 1200, "1,200"),
        ("p_value", 0.00001, "< 0.001"),
        ("p_value", 0.0996, "0.100"),
        ("timestamp", dt.date(2026, 1, 5), "5 Jan 2026"),
        ("timestamp", dt.datetime(2026, 1, 5, 3, tzinfo=dt.UTC), "5 Jan 2026, 03:00 UTC"),
    ],
)
def test_formatter_output(style, value, expected):
    assert formatting.FORMATTERS[style](value) == expected


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ((2.9, "€"), "€2.90"),
        ((-1234.5, "€", 1), "−€1,234.5"),
        ((1234.4, "SEK"), "1,234 SEK"),
        ((1234.4, ""), "1,234"),
        ((None, "€"), "–"),
        ((math.nan, "€"), "–"),
    ],
)
def test_money_has_its_currency(arguments, expected):
    assert formatting.FORMATTERS["money"](*arguments) == expected
