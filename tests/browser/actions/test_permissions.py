"""The permissions that each action needs."""

from tests.browser.actions.support import MARKET, PREFIX, get_date, read_rows
from tests.browser.support import RESTRICTED_MARKET


def test_actions_need_their_dags_and_stay_in_their_market(up, design_id, launch_running):
    experiment, design = launch_running("guarded"), f"{PREFIX}/designs/{design_id}"
    forms = [f"{design}/launch", f"{experiment}/amend", f"{experiment}/stop"]
    values = {"name": "x", "start": str(get_date(90)), "reason": "r", "cancel": "True"}
    values |= {"number": 1, "extend_days": 7}
    requests = [
        *(("GET", path) for path in (*forms, f"{design}/launch/summary")),
        *(("POST", path) for path in (*forms, f"{forms[1]}/review", f"{forms[1]}/edit")),
    ]
    downloads = [("GET", f"{path}/downloads") for path in (design, experiment)]
    clients = {name: up.create_client(name) for name in ("analyst", "reader", "designer")}

    def list_status_codes(username, requests, market=MARKET, **options):
        return [
            clients[username]
            .request(method, path.replace(MARKET, market), data=values, **options)
            .status_code
            for method, path in requests
        ]

    assert set(list_status_codes("reader", requests)) == {403}
    assert set(list_status_codes("designer", requests)) == {403}
    assert list_status_codes("reader", downloads) == [200, 200]
    assert list_status_codes("designer", downloads) == [200, 403]
    assert set(list_status_codes("analyst", requests + downloads, RESTRICTED_MARKET)) == {403}
    assert set(list_status_codes("analyst", requests + downloads, "results")) == {404}
    writes, headers = [("POST", path) for path in forms], {"Sec-Fetch-Site": "cross-site"}
    assert set(list_status_codes("analyst", writes, headers=headers)) == {403}
    for table in "experiment_amendments", "experiment_stops":
        assert read_rows(up, table, "guarded").empty
