import os

import pytest
from playwright.sync_api import expect

from benchmarks.browser import APP, WINDOW, become_owner, chromium, serving

expect.set_options(timeout=40_000)


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture(scope="session")
def server_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("server")


@pytest.fixture(scope="session")
def server(server_folder):
    places = dict.fromkeys(("XDG_CACHE_HOME", "TMPDIR"), str(server_folder))
    with serving(APP, cwd=server_folder, env=os.environ | places) as running:
        yield running


@pytest.fixture(scope="session")
def address(server):
    return server.address


@pytest.fixture
def page(browser, server):
    """In the browser of the person who started the app."""
    with browser.new_page(viewport=WINDOW) as opened:
        become_owner(opened, server)
        yield opened
        assert opened.get_by_test_id("stException").count() == 0
