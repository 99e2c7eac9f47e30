import datetime as dt

from geoab_tasks.runs.artifacts import JsonArtifact
from geoab_tasks.warehouse.retention import delete_expired_rows
from tests.site.support import make_visit, record_visits
from tests.support import execute_sql, make_market, run_query, run_tasks


def test_only_expired_rows_of_market_are_deleted(store):
    now = dt.datetime.now(dt.UTC)
    visits = [make_visit(f"{age} days", now - dt.timedelta(age)) for age in (29, 31)]
    record_visits(store, visits + [row | {"market": "se"} for row in visits])
    artifact = JsonArtifact("count", int)
    expired_run, recent_run = (
        run_tasks(store, "geo", "2026-01-05", lambda run, _: run.write_json(artifact, 1))
        for _ in range(2)
    )
    execute_sql(
        store,
        "update geoab.extractions set started_at = now() - interval '8 days' "
        f"where extraction_id = {expired_run.extraction_id}",
    )

    delete_expired_rows(store, make_market(site={"retention_days": 30}))
    remaining_visits = run_query(
        store, "select market, user_id from geoab.site_visits order by 1, 2"
    )
    assert remaining_visits.to_numpy().tolist() == [
        ["fi", "29 days"],
        ["se", "29 days"],
        ["se", "31 days"],
    ]
    assert (
        run_query(store, "select extraction_id from geoab.staging").squeeze()
        == recent_run.extraction_id
    )
