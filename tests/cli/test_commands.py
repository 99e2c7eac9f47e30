import json
import subprocess
import sys

import pytest

from tests.commands import Command


@pytest.fixture
def geoab(tmp_path):
    """Unlike the shared fixture, it starts an interpreter for each command, as a shell does."""
    return Command(tmp_path / "home")


def test_init_check_and_sql_in_new_home(geoab):
    assert "geoab init" in geoab("check", fails=True)
    assert "markets.fi.timezone: 'Oulu'" in geoab(
        "init", "--market", "fi", "--timezone", "Oulu", fails=True
    )
    assert not geoab.home.exists()

    for market, zone in [("fi", "Europe/Helsinki"), ("se", "Europe/Stockholm")] * 2:
        geoab("init", "--market", market, "--timezone", zone)
    output = geoab("init", "--market", "fi", "--timezone", "UTC", fails=True)
    assert "markets.fi.timezone='Europe/Helsinki'" in output
    assert "se: no inputs yet" in geoab("check")

    geoab("sql", "create table shop as select 1 as id, 'x' as city, now() as ordered_at")
    with (geoab.home / "geoab.toml").open("a") as file:
        file.write('[markets.fi.sources.orders]\ntable = "shop"\ncolumns.order_id = "id"\n')
        file.write('[[markets.se.validation.suites]]\ninput = "orders"\nfile = "absent.json"\n')
    output = geoab("check", fails=True)
    assert "columns.location_id" in output
    assert "FAIL se: absent.json: the file cannot be read" in output

    rows = geoab.sql("select '5%, :a' as text, '{\"a\": 1}'::jsonb as document")
    assert rows.iloc[0].tolist() == ["5%, :a", '{"a": 1}']
    assert '"nowhere" does not exist' in geoab("sql", "table nowhere", fails=True)
    assert not (geoab.home / ".geoab/postgres/data/postmaster.pid").exists()


def test_help_imports_no_slow_library():
    command = [sys.executable, "-X", "importtime", "-m", "geoab_tasks.cli", "--help"]
    import_times = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported_modules = {line.rpartition("|")[2].strip() for line in import_times.splitlines()}
    assert "typer" in imported_modules
    assert not imported_modules & {"airflow", "duckdb", "numpy", "pandas", "pydantic", "sqlalchemy"}


def test_python_api_imports_neither_airflow_nor_great_expectations():
    script = (
        "import sys; from geoab_tasks import clustering, geo, segments, site; print(*sys.modules)"
    )
    imported_modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "geoab_tasks.geo" in imported_modules
    assert not {"airflow", "great_expectations"} & {*imported_modules}


def test_output_is_utf8_in_any_locale(geoab):
    geoab("init", "--market", "fi", "--timezone", "Europe/Helsinki")
    geoab.environment |= {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert geoab.sql("select 'Jyv' || chr(228) || 'skyl' || chr(228)").squeeze() == "Jyväskylä"


def test_check_names_a_connection_whose_database_does_not_exist(migrated_geoab, store):
    geoab, url = migrated_geoab, store.url
    connection = {"conn_type": "postgres", "login": url.username, "schema": "absent"}
    connection |= {"host": url.host, "port": url.port, "password": url.password}
    geoab.environment["AIRFLOW_CONN_SHOP"] = json.dumps(connection | {"extra": dict(url.query)})
    geoab("init", "--market", "fi", "--timezone", "UTC")
    with (geoab.home / "geoab.toml").open("a") as file:
        file.write('[markets.fi.sources.orders]\ntable = "shop"\n')
        file.write('[connections]\nwarehouse = "shop"\n')
    output = geoab("check", fails=True)
    assert "ok   fi: settings" in output
    assert "FAIL The Connection 'shop' failed" in output
    assert '"absent" does not exist' in output
