import re

import pytest

from geoab_tasks.config import read_config
from geoab_tasks.demo.market import MARKET_NAME, initialize_demo_home
from geoab_tasks.errors import ConfigError


def test_demo_accepts_its_own_home(tmp_path):
    initialize_demo_home(tmp_path)
    (tmp_path / ".geoab").mkdir()
    initialize_demo_home(tmp_path)
    assert read_config(tmp_path).get_market(MARKET_NAME).timezone == "Europe/Helsinki"


def test_demo_adds_the_margin_to_its_home_of_an_earlier_release(tmp_path):
    initialize_demo_home(tmp_path)
    path = tmp_path / "geoab.toml"
    path.write_text(re.sub(r"margin = .*\n", "", path.read_text()))
    initialize_demo_home(tmp_path)
    assert read_config(tmp_path).get_market(MARKET_NAME).readout.margin == 0.5


def test_demo_rejects_user_home_without_changing_it(geoab):
    geoab("init", "--market", "fi", "--timezone", "Europe/Helsinki")
    original_files = {path: path.read_bytes() for path in geoab.home.iterdir()}
    assert f"Error: {geoab.home}" in geoab("demo", fails=True)
    assert {path: path.read_bytes() for path in geoab.home.iterdir()} == original_files


def test_demo_rejects_data_without_settings(tmp_path):
    (tmp_path / ".geoab").mkdir()
    with pytest.raises(ConfigError, match=re.escape(str(tmp_path))):
        initialize_demo_home(tmp_path)
    assert not (tmp_path / "geoab.toml").exists()
