import pytest

from geoab_tasks.errors import DataError
from tests.loading.support import (
    read_orders,
    to_list,
)


def test_multiple_currencies_require_exchange_rates():
    columns = {"amount": ["10", "100", "20"], "Currency Code": ["eur", "SEK", "EUR"]}
    with pytest.raises(DataError, match=r"'Currency Code' has 'SEK'.*--exchange-rate SEK=RATE"):
        read_orders(**columns)
    rows = read_orders(**columns, options={"exchange_rates": {"sek": 0.09}})
    assert (to_list(rows.frame["amount"]), rows.currency) == ([10, 9, 20], "EUR")
    with pytest.raises(DataError, match=r"--exchange-rate.*NOK"):
        read_orders(amount=["1"], options={"exchange_rates": {"NOK": 0.1}})


def test_header_currency_overrides_currency_column():
    columns = {"total_usd": ["10", "20"], "currency": ["EUR", "JPY"]}
    rows = read_orders(**columns, options={"columns": {"amount": "total_usd"}})
    assert (to_list(rows.frame["amount"]), rows.currency) == ([10, 20], "USD")


@pytest.mark.parametrize(
    ("declared", "message"),
    [("USD", "'€3' in row 4.*'Currency'.* USD"), ("", "--exchange-rate EUR=RATE")],
)
def test_conflicting_symbol_raises_despite_currency_column(declared, message):
    with pytest.raises(DataError, match=message):
        read_orders(amount=["$1", "$2", "€3"], Currency=["USD", "USD", declared])
