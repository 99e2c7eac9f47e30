import pytest

from geoab_tasks.config import read_config
from geoab_tasks.errors import ConfigError

MARKET_CONFIG = '[markets.fi]\ntimezone = "Europe/Helsinki"\n'
ORDERS_CONFIG = MARKET_CONFIG + "[markets.fi.sources.orders]\n"


def write_and_read_config(directory, content):
    (directory / "geoab.toml").write_text(content)
    return read_config(directory)


@pytest.mark.parametrize(
    ("content", "expected_pattern"),
    [
        (
            MARKET_CONFIG + "geo.duraton_days = 7",
            r"markets\.fi\.geo\.duraton_days.*mean 'duration_days'",
        ),
        (ORDERS_CONFIG + 'tabel = "x"', r"sources\.orders\.tabel.*mean 'table'"),
        (ORDERS_CONFIG + 'table = "x"\ncolumns.orderd_at = "y"', "mean 'ordered_at'"),
        (
            ORDERS_CONFIG + 'table = "x"\nquery = "y"',
            r"markets\.fi\.sources\.orders: .*`table`.*`query`",
        ),
        (MARKET_CONFIG + 'sources.order.table = "x"', "mean 'orders'"),
        (MARKET_CONFIG + 'geo.schedule = "weekly"', r"markets\.fi\.geo\.schedule: 'weekly'"),
        ('[markets.fi]\ntimezone = "Helsinki"', r"markets\.fi\.timezone: 'Helsinki'"),
        (MARKET_CONFIG + '[connection]\nresults = "x"', "mean 'connections'"),
        ("[markets.fi", r"geoab\.toml .* TOML"),
        ("", "geoab init --market fi"),
    ],
)
def test_error_names_invalid_key_or_value(tmp_path, content, expected_pattern):
    with pytest.raises(ConfigError, match=expected_pattern):
        write_and_read_config(tmp_path, content).get_market("fi")


def test_invalid_market_does_not_affect_others(tmp_path):
    config = write_and_read_config(tmp_path, MARKET_CONFIG + "[markets.se]\ntimezon = 1")
    assert config.get_market("fi").timezone == "Europe/Helsinki"
    with pytest.raises(ConfigError, match="timezon"):
        config.get_market("se")
