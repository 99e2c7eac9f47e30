"""A server, and a shop's page that is cross-origin to it, for the snippet's tests in Chromium."""

import socket
import threading
from types import SimpleNamespace

import pytest
import uvicorn
from fastapi.responses import HTMLResponse
from fastapi.staticfiles import StaticFiles
from playwright.sync_api import expect, sync_playwright

from geoab_tasks.demo.shop import PAGES_DIRECTORY
from geoab_tasks.site.serving.app import create_app
from tests.browsers import launch_browser
from tests.services import TIMEOUT_SECONDS
from tests.site.support import define_layout, make_headline_slot
from tests.support import execute_sql, make_market

PAGE = """<!doctype html>
<script async src="{server}/sites/fi/snippet.js" data-timeout="{timeout}"></script>
<script>
  (window.geoab ??= []).push(["userId", () => (window.isReady = true)]);
  document.addEventListener("geoab:page", ({{ detail }}) => (window.visit = detail));
</script>
<h1 id="headline">Original <em>words</em></h1>
<img id="picture" src="/a.png" srcset="/a2.png 2x"><iframe id="frame"></iframe>
<ul id="list"><li>1</li><li>2</li><li>3</li></ul>
<p id="promotion" hidden>Offer</p><p id="banner">Banner</p>
<button data-geoab-convert>Buy</button>
<script id="empty"></script>
"""


@pytest.fixture(scope="module")
def slots():
    """The layout that `site` serves. A module may override it."""
    return [make_headline_slot("Hello")]


@pytest.fixture(scope="module")
def site(create_store, slots):
    store = create_store()
    define_layout(store, *slots)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        url, server_url = f"http://localhost:{port}", f"http://127.0.0.1:{port}"
        app = create_app(store, [make_market(site={"origins": [url], "holdout_share": 0})])
        app.mount("/sites/fi/shop", StaticFiles(directory=PAGES_DIRECTORY, html=True))

        @app.get("/")
        def get_shop_page(timeout: int = TIMEOUT_SECONDS * 1000):
            return HTMLResponse(PAGE.format(server=server_url, timeout=timeout))

        server = uvicorn.Server(uvicorn.Config(app, log_config=None))
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        yield SimpleNamespace(store=store, url=url, server_url=server_url, app=app)
        server.should_exit = True
        thread.join()


@pytest.fixture(scope="module")
def chromium():
    with sync_playwright() as playwright:
        expect.set_options(timeout=TIMEOUT_SECONDS * 1000)
        yield launch_browser(playwright)


@pytest.fixture
def page(chromium, site):
    execute_sql(site.store, "delete from geoab.site_visits")
    with chromium.new_context(locale="fi-FI") as context:
        context.set_default_timeout(TIMEOUT_SECONDS * 1000)
        yield context.new_page()
