import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest
from fastapi.testclient import TestClient
from hypothesis import given
from hypothesis import strategies as st

from geoab_tasks.errors import ConfigError
from geoab_tasks.site.bandit.layout import ORIGINAL
from geoab_tasks.site.serving import preview
from geoab_tasks.site.serving.app import create_app
from geoab_tasks.site.serving.schemas import AssignRequest, ConvertRequest
from geoab_tasks.site.serving.service import AssignmentService
from geoab_tasks.site.storage.secret import read_secret
from geoab_tasks.warehouse.erasure import erase
from tests.services import wait_until
from tests.site.support import define_layout, make_headline_slot, read_visits
from tests.support import execute_sql, make_market

SHOP_ORIGIN = "https://shop.example"


@pytest.fixture
def start_server(store):
    """Yield a function that starts a server for fi, se and a market without slots."""
    for market in ("fi", "se"):
        define_layout(store, make_headline_slot("Hello", "Welcome"), market=market)
    with ExitStack() as stack:

        def start_server(**settings):
            markets = [make_market(name=name, site=settings) for name in ("fi", "se", "empty")]
            return stack.enter_context(TestClient(create_app(store, markets)))

        yield start_server


def post_assign(client, user_id, market="fi", **features):
    visitor = {"user_id": user_id, "features": features}
    return client.post(f"/sites/{market}/assign", json=visitor).raise_for_status().json()


def post_convert(client, token, market="fi", **fields):
    return client.post(f"/sites/{market}/convert", json={"token": token, **fields})


def test_assignment_is_stored_with_its_probability_before_the_response(start_server, store):
    visit = post_assign(start_server(holdout_share=0), "a", device="mobile", hour=9)
    (row,) = read_visits(store).itertuples()
    assert (row.user_id, row.variant_id, json.loads(row.page)) == (
        "a",
        visit["variant_id"],
        visit["page"],
    )
    assert row.probability == pytest.approx(1 / 3, abs=0.05)
    assert json.loads(row.features) == {"device": "mobile", "hour": 9}
    assert "testclient" not in read_visits(store).to_csv()  # the client's address


def test_assignment_is_sticky_across_servers_for_sticky_days(start_server, store):
    clients = [start_server(), start_server()]
    with ThreadPoolExecutor(8) as pool:
        visits = list(pool.map(lambda i: post_assign(clients[i % 2], "a", hour=i), range(32)))
    assert all(visit == visits[0] for visit in visits)
    assert len(read_visits(store)) == 1
    execute_sql(store, "update geoab.site_visits set visited_at = now() - interval '8 days'")
    post_assign(clients[0], "a")
    assert len(read_visits(store)) == 2


def test_holdout_gets_the_original_page_and_is_fixed_per_user_id(start_server, store):
    client = start_server(holdout_share=0.5)
    first = [post_assign(client, f"v{i}") for i in range(60)]
    holdout_visits = [visit for visit in first if visit["is_holdout"]]
    assert 5 < len(holdout_visits) < 55
    assert all(
        visit["changes"] == [] and visit["page"] == {"headline": ORIGINAL}
        for visit in holdout_visits
    )
    execute_sql(store, "delete from geoab.site_visits")
    second = [post_assign(client, f"v{i}") for i in range(60)]
    assert [visit["is_holdout"] for visit in second] == [visit["is_holdout"] for visit in first]


def test_visit_converts_only_once(start_server, store):
    clients = [start_server(), start_server()]
    token = post_assign(clients[0], "a b")["token"]
    post_assign(clients[0], "other")
    with ThreadPoolExecutor(8) as pool:
        responses = list(pool.map(lambda i: post_convert(clients[i % 2], token).json(), range(16)))
    assert sum(response["is_new"] for response in responses) == 1
    assert read_visits(store)["converted_at"].notna().tolist() == [True, False]


def test_convert_rejects_invalid_and_cross_market_tokens(start_server, store):
    client = start_server()
    first_token, second_token = (post_assign(client, user_id)["token"] for user_id in "ab")
    spliced = f"{second_token.split('.')[0]}.{first_token.split('.')[1]}"
    for token in (
        "",
        "a",
        "å.ö",
        spliced,
        first_token[:-1],
        post_assign(client, "a", market="se")["token"],
    ):
        assert post_convert(client, token).status_code == 403
    assert read_visits(store)["converted_at"].isna().all()


def test_erased_visitor_is_deleted_and_not_recorded_again(start_server, store):
    client = start_server()
    token = post_assign(client, "Åsa")["token"]
    post_assign(client, "other")
    assert erase(store, ["Åsa"]) == {"geoab.site_visits": 1}
    assert post_convert(client, token).status_code == 410
    assert post_assign(client, "Åsa")["token"] is None
    assert read_visits(store)["user_id"].tolist() == ["other"]


def test_erased_numeric_id_is_not_recorded_in_another_format(start_server, store):
    client = start_server()
    erase(store, ["17850"])
    for user_id in ("17850.0", "1.785e4", "017850"):
        post_assign(client, user_id)
    assert read_visits(store)["user_id"].tolist() == ["017850"]


def test_no_visit_is_recorded_without_the_erasure_key(start_server, store):
    client = start_server()
    erase(store, ["a"])
    execute_sql(store, "delete from geoab.erasure_keys")
    assert post_assign(client, "a")["token"] is None
    wait_until(lambda: client.get("/health").status_code == 503)
    with pytest.raises(ConfigError, match=r"geoab\.erasure_keys"):
        start_server()


def test_visit_older_than_conversion_days_cannot_convert(start_server, store):
    client = start_server()
    post_assign(client, "a")
    execute_sql(store, "update geoab.site_visits set visited_at = now() - interval '31 days'")
    token = post_assign(start_server(sticky_days=40, conversion_days=40), "a")["token"]
    assert post_convert(client, token).status_code == 410


def test_layout_edit_is_served_and_removed_value_is_not(start_server, store):
    client = start_server(holdout_share=0)
    user_id = next(f"v{i}" for i in range(99) if post_assign(client, f"v{i}")["changes"])
    define_layout(store, make_headline_slot("Hi"))
    wait_until(lambda: post_assign(client, user_id)["changes"] == [])
    define_layout(store)
    wait_until(lambda: post_assign(client, user_id)["token"] is None)


def test_site_without_slots_records_nothing(start_server, store):
    assert post_assign(start_server(), "a", market="empty")["changes"] == []
    assert read_visits(store).empty


@pytest.mark.parametrize(
    ("origin", "host", "expected_status"),
    [
        (SHOP_ORIGIN, "geoab.example", 200),
        ("http://127.0.0.1:8100", "127.0.0.1:8100", 200),
        ("http://127.0.0.1:9000", "127.0.0.1:8100", 403),
        ("http://rebound.example:8100", "rebound.example:8100", 403),
        (f"{SHOP_ORIGIN}.elsewhere.example", "geoab.example", 403),
        ("null", "geoab.example", 403),
    ],
)
def test_only_allowed_origins_are_served(start_server, store, origin, host, expected_status):
    client = start_server(origins=["HTTPS://Shop.example:443/"])
    headers = {"origin": origin, "host": host}
    response = client.post("/sites/fi/assign", json={"user_id": "a"}, headers=headers)
    assert response.status_code == expected_status
    assert response.headers.get("access-control-allow-origin") == (
        origin if expected_status == 200 else None
    )
    assert len(read_visits(store)) == (expected_status == 200)


def test_body_size_and_request_rate_are_limited(start_server):
    client = start_server(requests_per_minute=3)
    assert client.post("/sites/fi/assign", content=iter([b" " * 40_000] * 2)).status_code == 413
    statuses = [
        client.post("/sites/fi/assign", json={"user_id": "a"}).status_code for _ in range(3)
    ]
    assert statuses == [200, 200, 429]


def test_invalid_body_gets_422_naming_the_field(start_server, store):
    client = start_server()
    too_many_features = json.dumps({"user_id": "a", "features": {f"f{i}": i for i in range(33)}})
    for body, expected_detail in [
        ("{", "Invalid JSON"),
        ("[" * 10_000, "Invalid JSON"),
        ('{"user_id": "\\ud800"}', "Invalid JSON"),
        ("{}", "user_id: "),
        ('{"user_id": "a\\u0000"}', "user_id: "),
        ('{"user_id": "a", "features": {"n": NaN}}', "features.n: "),
        ('{"user_id": "a", "features": {"n": 1e999}}', "features.n: "),
        ('{"user_id": "a", "features": {"n": [1]}}', "features.n: "),
        (json.dumps({"user_id": "a", "features": {"n": "x" * 101}}), "features.n: "),
        (json.dumps({"user_id": "a", "features": {"n": "\0"}}), "features.n: "),
        (json.dumps({"user_id": "a", "features": {"\0": 1}}), "features."),
        (json.dumps({"user_id": "a" * 129}), "user_id: "),
        (too_many_features, "features: Dictionary should have at most 32"),
    ]:
        response = client.post("/sites/fi/assign", content=body)
        assert response.status_code == 422, body
        assert expected_detail in response.json()["detail"]
    assert read_visits(store).empty


def test_every_accepted_request_can_be_stored(start_server, store):
    client = start_server()
    texts = st.text(max_size=8) | st.sampled_from(["'; --", "%s", ":events", "\\", "\u2028", "🧦"])
    values = texts | st.integers() | st.floats() | st.booleans() | st.none()

    @given(texts, st.dictionaries(texts, values, max_size=3))
    def check_request(user_id, features):
        body = json.dumps({"user_id": user_id, "features": features})
        response = client.post("/sites/fi/assign", content=body)
        assert response.status_code in (200, 422)
        if response.is_success:
            assert post_convert(client, response.json()["token"]).is_success
            assert user_id in read_visits(store)["user_id"].tolist()

    check_request()


def test_dropped_connection_is_reopened_and_failed_write_is_not_acknowledged(
    start_server, store, caplog
):
    client = start_server()
    post_assign(client, "a")
    other_backends = "datname = current_database() and pid <> pg_backend_pid()"
    execute_sql(
        store,
        f"select pg_terminate_backend(pid, 9000) from pg_stat_activity where {other_backends}",
    )
    post_assign(client, "b")
    execute_sql(store, "alter table geoab.site_visits add check (user_id <> 'private')")
    assert client.post("/sites/fi/assign", json={"user_id": "private"}).status_code == 503
    assert "private" not in caplog.text
    post_assign(client, "c")
    assert read_visits(store)["user_id"].tolist() == ["a", "b", "c"]


def test_preview_token_must_be_unexpired_and_signed_for_this_market(
    start_server, store, monkeypatch
):
    def get_status(token):
        return client.post("/sites/fi/preview", json={"token": token}).status_code

    client = start_server()
    with store.connect() as connection:
        secret = read_secret(connection)
    assert get_status(preview.sign_preview(secret, "fi", [], editor_origin=SHOP_ORIGIN)) == 200
    assert get_status(preview.sign_preview(secret, "se", [], editor_origin=SHOP_ORIGIN)) == 403
    assert get_status(post_assign(client, "a")["token"]) == 403
    monkeypatch.setattr(preview, "LIFETIME_SECONDS", -1)
    assert get_status(preview.sign_preview(secret, "fi", [], editor_origin=SHOP_ORIGIN)) == 403


def post_failures(client, token, **failed_slots):
    return client.post("/sites/fi/failures", json={"token": token, "failed_slots": failed_slots})


def test_first_amount_is_kept_and_may_fill_in_a_conversion(start_server, store):
    client = start_server()
    token = post_assign(client, "a")["token"]
    assert post_convert(client, token).json() == {"is_new": True}
    converted_at = read_visits(store)["converted_at"][0]
    for amount in (42.5, 7, None):
        assert post_convert(client, token, amount=amount).json() == {"is_new": False}
    assert read_visits(store).loc[0, ["converted_at", "amount"]].tolist() == [converted_at, 42.5]


def test_amount_is_not_lost_to_a_conversion_in_the_same_batch(store):
    async def convert_concurrently():
        token = (await service.assign_page(AssignRequest(user_id="a")))["token"]
        requests = [ConvertRequest(token=token, amount=amount) for amount in (None, None, 0, 7)]
        return await asyncio.gather(*map(service.record_conversion, requests))

    define_layout(store, make_headline_slot("Hello"))
    with closing(AssignmentService(store, make_market())) as service:
        responses = asyncio.run(convert_concurrently())
    assert [response["is_new"] for response in responses] == [True, False, False, False]
    assert read_visits(store)["amount"].tolist() == [0]


def test_invalid_amount_gets_422_and_does_not_convert(start_server, store):
    client = start_server()
    token = post_assign(client, "a")["token"]
    for amount in ('"12.5"', "-1", "NaN", "1e999", "1.1e12", "true", "[1]"):
        body = f'{{"token": "{token}", "amount": {amount}}}'
        response = client.post("/sites/fi/convert", content=body)
        assert response.status_code == 422, amount
        assert response.json()["detail"].startswith("amount: ")
    assert read_visits(store)["converted_at"].isna().all()
    for amount in (5e-324, 10**12):
        assert post_convert(
            client, post_assign(client, str(amount))["token"], amount=amount
        ).is_success


def test_failure_report_replaces_the_failed_slots_of_the_visits_page(start_server, store):
    client = start_server(holdout_share=0)
    token = post_assign(client, "a")["token"]
    assert post_failures(client, token, headline="no_element", unknown="no_element").is_success
    assert post_assign(client, "a")["failed_slots"] == {"headline": "no_element"}
    assert post_failures(client, token, headline="free text").status_code == 422
    assert post_failures(client, token, **{"\0": "no_element"}).status_code == 422
    assert post_failures(client, token[:-1]).status_code == 403
    assert post_failures(client, token).json() == {"failed_slots": {}}
    assert read_visits(store)["failed_slots"].isna().all()
    erase(store, ["a"])
    assert post_failures(client, token).status_code == 410


def test_holdout_visit_has_no_slots_to_check_and_cannot_fail(start_server, store):
    client = start_server()
    post_assign(client, "a")
    execute_sql(store, "update geoab.site_visits set is_holdout = true")
    visit = post_assign(client, "a")
    assert visit["slots"] == []
    post_failures(client, visit["token"], headline="no_element").raise_for_status()
    assert read_visits(store)["failed_slots"].isna().all()


def test_failure_can_be_cleared_but_not_added_after_the_waiting_period(start_server, store):
    client = start_server(holdout_share=0)
    post_failures(client, post_assign(client, "a")["token"], headline="no_element")
    execute_sql(store, "update geoab.site_visits set visited_at = now() - interval '61 minutes'")
    token = post_assign(client, "a")["token"]
    assert post_failures(client, token, headline="no_element").json()["failed_slots"]
    assert not post_failures(client, token).json()["failed_slots"]
    assert not post_failures(client, token, headline="no_element").json()["failed_slots"]
