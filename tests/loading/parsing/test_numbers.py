import pytest
from hypothesis import given
from hypothesis import strategies as st

from geoab_tasks.errors import DataError
from tests.loading.support import (
    read_content,
    read_orders,
    to_list,
)


def parse_amounts(*cells, **options):
    return to_list(read_orders(amount=cells, options=options).frame["amount"])


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,234.5", "1,234"], [1234.5, 1234]),
        (["1.234,5", "1.234"], [1234.5, 1234]),
        (["1.234", "0.125"], [1.234, 0.125]),
        (["1.234", "1.234.567"], [1234, 1234567]),
        (["1\u00a0234,5", "12 000"], [1234.5, 12000]),
        (["1'234.50", "1,23,456.5"], [1234.5, 123456.5]),
        (["(5.5)", "5.5-", "−5.5", "+5.5", "１２.５"], [-5.5, -5.5, -5.5, 5.5, 12.5]),  # noqa: RUF001
        (["$5.5", "-$5.5", "($1,000.00)", "5.5 $", "$-2"], [5.5, -5.5, -1000, 5.5, -2]),
        (["12,50 EUR", "1,2e3"], [12.5, 1200]),
        (["", "n/a", "NaN", "NULL", "1"], [None, None, None, None, 1]),
        (["", ""], [None, None]),
    ],
)
def test_unambiguous_formats_are_parsed(cells, expected):
    assert parse_amounts(*cells) == expected


def test_ambiguous_mark_requires_decimal():
    with pytest.raises(DataError, match=r"'amount' has '1,234' in row 3.*--decimal"):
        parse_amounts("7", "1,234")
    assert parse_amounts("7", "1,234", decimal=".") == [7, 1234]
    assert parse_amounts("7", "1,234", decimal=",") == [7, 1.234]


@pytest.mark.parametrize("cell", ["about 5", "#DIV/0!", "inf", "1e999", "2,5", "5%", "1.2.3", "$"])
def test_non_numeric_cell_raises(cell):
    with pytest.raises(DataError, match="in row 4"):
        parse_amounts("1.5", "3.5", cell)


def test_mixed_currency_symbols_raise():
    with pytest.raises(DataError, match=r"'GBP' in row 3.*EUR.*--exchange-rate GBP=RATE"):
        parse_amounts("€5", "£5")


def test_coordinates_have_no_thousands_separator():
    content = "location_id;name;latitude;longitude;population\n1;Oulu;65.012;25.468;216.152"
    location = read_content("locations", content, decimal=",").frame.iloc[0]
    assert (location.latitude, location.longitude, location.population) == (65.012, 25.468, 216152)


@given(
    st.lists(st.integers(-(10**10), 10**10), min_size=1, max_size=5),
    st.sampled_from([",.", ".,", " ,", "'."]),
    st.integers(0, 4),
)
def test_numbers_round_trip_or_raise(scaled_values, marks, decimals):
    numbers = [value / 10**decimals for value in scaled_values]
    cells = [f"{number:,.{decimals}f}".translate(str.maketrans(",.", marks)) for number in numbers]
    assert parse_amounts(*cells, decimal=marks[1]) == numbers
    try:
        inferred = parse_amounts(*cells)
    except DataError:
        assert decimals in (0, 3)
    else:
        assert inferred == numbers
