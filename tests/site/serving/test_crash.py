import asyncio

import httpx

from geoab_tasks.orchestration.standalone.home import open_home
from tests.site.support import define_layout, make_headline_slot, run_geoab_serve
from tests.support import run_query

CLIENT_COUNT, VISITS_BEFORE_KILL = 32, 400


def test_sigkill_under_load_loses_no_acknowledged_event(geoab):
    geoab.home.mkdir()
    settings = '[markets.fi]\ntimezone = "UTC"\nsite.requests_per_minute = 100_000'
    (geoab.home / "geoab.toml").write_text(settings)
    assigned, converted = {}, set()

    async def send_visits(client, server, client_index):
        for visit_index in range(VISITS_BEFORE_KILL + 1):
            user_id = f"{client_index}-{visit_index}"
            response = await client.post("assign", json={"user_id": user_id})
            assigned[user_id] = response.raise_for_status().json()
            if len(assigned) == VISITS_BEFORE_KILL:
                server.kill()
            response = await client.post("convert", json={"token": assigned[user_id]["token"]})
            response.raise_for_status()
            converted.add(user_id)

    async def send_load(server, url):
        async with httpx.AsyncClient(base_url=url, timeout=120, trust_env=False) as client:
            workers = (
                send_visits(client, server, client_index) for client_index in range(CLIENT_COUNT)
            )
            return await asyncio.gather(*workers, return_exceptions=True)

    with open_home(geoab.home) as home:
        define_layout(home.store, make_headline_slot("Hello"))
        with run_geoab_serve(geoab) as (server, url):
            assert url.startswith("http://127.0.0.1:")
            errors = asyncio.run(send_load(server, f"{url}/sites/fi/"))
            assert server.stdout.read() == ""  # No IP address or user id was logged.
        stored = run_query(home.store, "select * from geoab.site_visits").set_index("user_id")

    assert all(isinstance(error, httpx.TransportError) for error in errors)
    assert len(converted) >= VISITS_BEFORE_KILL - CLIENT_COUNT
    assert all(
        stored.at[user_id, "variant_id"] == visit["variant_id"]
        for user_id, visit in assigned.items()
    )
    assert stored.loc[list(converted), "converted_at"].notna().all()
