import pytest
from pydantic import TypeAdapter, ValidationError

from geoab_tasks.orchestration.ui.number_fields import AmountList, DecimalNumber, NumberList


@pytest.mark.parametrize(
    ("field_type", "text", "expected"),
    [
        (NumberList, "14,21 28; 105", [14, 21, 28, 105]),
        (AmountList, "20%, 22.5 35", [20, 22.5, 35]),
        (AmountList, "20,000, 1,250,000.50 30000", [20_000, 1_250_000.5, 30_000]),
        (AmountList, "20000,50000", [20_000, 50_000]),
        (AmountList, "500, 800", [500, 800]),
        (DecimalNumber, "3,5", 3.5),
        (DecimalNumber, "2.25", 2.25),
    ],
)
def test_numbers_are_read_as_users_type_them(field_type, text, expected):
    assert TypeAdapter(field_type).validate_python(text) == expected


@pytest.mark.parametrize(
    ("field_type", "text", "message"),
    [
        (AmountList, "22,5", "“22,5” is ambiguous"),
        (AmountList, "20.000", "“20.000” is ambiguous"),
        (AmountList, "20 500", "“20 500” is ambiguous"),
        (AmountList, "20\u202f500", "is ambiguous"),
        (AmountList, "20000,50", "“20000,50” is ambiguous"),
        (DecimalNumber, "1,500", "number"),
    ],
)
def test_ambiguous_numbers_are_refused(field_type, text, message):
    with pytest.raises(ValidationError, match=message):
        TypeAdapter(field_type).validate_python(text)
