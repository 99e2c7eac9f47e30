import json

import duckdb

CONFIG = """
connections.warehouse = "shop"
markets.fi.timezone = "Europe/Helsinki"
markets.fi.sources.spend.table = "costs"
"""


def test_connection_type_selects_warehouse(migrated_geoab):
    geoab = migrated_geoab

    def run_check(fails=False, **connection):
        geoab.environment["AIRFLOW_CONN_SHOP"] = json.dumps(connection)
        return geoab("check", fails=fails)

    (geoab.home / "geoab.toml").write_text(CONFIG)
    with duckdb.connect(geoab.home / "shop.duckdb") as shop:
        shop.sql("create table costs (date date, location_id int, channel text, cost decimal)")

    assert "spend (date, location_id, channel, cost)" in run_check(
        conn_type="duckdb", host="shop.duckdb"
    )
    assert "conn_type='ftp'" in run_check(fails=True, conn_type="ftp")
