"""Commands on a home in which `geoab serve` runs."""

import datetime as dt

import httpx
import pytest

from geoab_tasks.orchestration.standalone.home import open_home
from geoab_tasks.warehouse.embedded import EmbeddedPostgres
from tests.commands import ForkedCommand
from tests.services import copy_live_directory, get_postmaster, is_alive, wait_until
from tests.site.support import (
    define_layout,
    make_headline_slot,
    make_visit,
    record_visits,
    run_geoab_serve,
)

CONFIG = '[markets.fi]\ntimezone = "UTC"\n'
TIMEOUT_SECONDS = 120


class ServedSite:
    def __init__(self, geoab, client):
        self.geoab, self.client = geoab, client
        self.server = EmbeddedPostgres(geoab.home / ".geoab" / "postgres")

    def assign_page(self, user_id):
        return self.client.post("/sites/fi/assign", json={"user_id": user_id})


def list_visitors(geoab):
    return set(geoab.sql("select user_id from geoab.site_visits")["user_id"])


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    geoab, now = ForkedCommand(tmp_path_factory.mktemp("home")), dt.datetime.now(dt.UTC)
    (geoab.home / "geoab.toml").write_text(CONFIG)
    with open_home(geoab.home) as home:
        define_layout(home.store, make_headline_slot("Hello"))
        record_visits(
            home.store, [make_visit(f"{age} days", now - dt.timedelta(age)) for age in (89, 91)]
        )
    with (
        run_geoab_serve(geoab) as (_, url),
        httpx.Client(base_url=url, timeout=TIMEOUT_SECONDS, trust_env=False) as client,
    ):
        yield ServedSite(geoab, client)


def test_visits_expire_without_dag_runs(site):
    wait_until(lambda: "91 days" not in list_visitors(site.geoab), TIMEOUT_SECONDS)
    assert "89 days" in list_visitors(site.geoab)


def test_erasure_in_copied_home_does_not_affect_original(site, tmp_path):
    site.assign_page("u1").raise_for_status()
    copy = ForkedCommand(tmp_path / "copy")
    copy_live_directory(site.server, site.geoab.home, copy.home)
    assert "geoab.site_visits: 1 row" in copy("erase", "u1")
    assert site.assign_page("u1").raise_for_status().json()["token"]
    assert "u1" in list_visitors(site.geoab) - list_visitors(copy)


def test_serving_recovers_after_postgres_is_killed(site):
    token = site.assign_page("u2").raise_for_status().json()["token"]
    postmaster = get_postmaster(site.server)
    processes = [postmaster, *postmaster.children()]
    postmaster.kill()
    wait_until(lambda: not any(map(is_alive, processes)), TIMEOUT_SECONDS)
    wait_until(lambda: site.assign_page("u3").is_success, TIMEOUT_SECONDS)
    wait_until(lambda: site.client.get("/health").is_success, TIMEOUT_SECONDS)
    assert site.assign_page("u2").json()["token"] == token


def test_backup_restores_into_new_home_and_same_home(site, tmp_path):
    path, other_geoab = tmp_path / "geoab.zip", ForkedCommand(tmp_path / "other")
    site.geoab("erase", "17850")
    site.assign_page("before").raise_for_status()
    site.geoab("backup", path)
    assert "--overwrite" in site.geoab("backup", path, fails=True)
    expected_user_ids = list_visitors(site.geoab)

    other_geoab("restore", path)
    assert (other_geoab.home / "geoab.toml").read_text() == CONFIG
    assert list_visitors(other_geoab) == expected_user_ids

    site.assign_page("after").raise_for_status()
    assert "--replace" in site.geoab("restore", path, fails=True)
    site.geoab("restore", path, "--replace")
    assert site.assign_page("17850.0").raise_for_status().json()["token"] is None
    assert site.assign_page("restored").raise_for_status().json()["token"]
    assert list_visitors(site.geoab) == expected_user_ids | {"restored"}


def test_sql_escapes_formulas_unless_raw(site):
    select = """select '=1+1' as "@a", -2.5 as b, '-3' as c, e'x\\r=1' as d, -1e-9::float as e"""
    assert site.geoab("sql", select) == "'@a,b,c,d,e\n'=1+1,-2.5,-3,\"x\n'=1\",-1e-09\n"
    assert site.geoab("sql", "--raw", "select '=1+1' as a") == "a\n=1+1\n"
