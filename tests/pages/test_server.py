"""Who may reach what, how long uploads are kept, and how the server starts and stops."""

import os
import signal
import sys
import time
from urllib.parse import urlencode

import numpy as np
import psutil
import pytest
from playwright.sync_api import expect

from benchmarks.browser import APP, become_owner, finished, go_to, idle, serving
from oodleak_core.support.paths import APP_FOLDER, OWN_BUNDLE
from oodleak_tools.cli.app import server_flags
from pages.serving import gate, visitors
from tests.toys import World, write_bundle

STREAMLIT_RUN = [sys.executable, "-m", "streamlit", "run", str(APP_FOLDER / "app.py"), "--server.headless=true"]


def assert_takes_no_path(page, address, folder):
    for link in (f"explore?{urlencode({'demo': folder})}", "audit", f"screen?{urlencode({'manifest': folder})}"):
        page.goto(f"{address}/{link}")
        expect(page.locator(".verdict, [data-testid=stAlert]").first).to_be_visible()
        idle(page)
        assert (page.get_by_test_id("stTextInput").count(), "secret" in page.content()) == (0, False)


def test_a_server_from_its_cold_start_to_its_end(browser, tmp_path):
    bundle, temporary = tmp_path / "private", tmp_path / "temporary"
    for folder in (bundle, temporary):
        folder.mkdir()
    write_bundle(bundle, names=["secret", "b"])
    np.save(tmp_path / "svhn.npy", World().draw([30])[0])
    settings = {
        OWN_BUNDLE: str(bundle),
        "TMPDIR": str(temporary),
        "XDG_CACHE_HOME": str(tmp_path),
        "STREAMLIT_SERVER_DISCONNECTED_SESSION_TTL": "6",
    }
    with serving([*STREAMLIT_RUN, "--server.port="], env=os.environ | settings, cwd=tmp_path) as server:
        address = server.address
        with browser.new_page() as visitor:
            visitor.goto(f"{address}/learn?step=7")
            expect(visitor.get_by_text("Split 1 of 5")).to_be_visible()
            go_to(visitor, "Explore")
            visitor.get_by_role("radio", name="Fit-excluded").click()
            visitor.wait_for_url("**condition=Fit-excluded")
            finished(visitor)
            for link in (visitor.url, f"{address}/explore?condition=Fit-excluded"):
                visitor.goto(link)
                expect(visitor.get_by_text("The fit set holds none of Ankle boot")).to_be_visible()
                assert visitor.get_by_role("dialog").count() == 0

            visitor.goto(f"{address}/?key=wrong")
            assert_takes_no_path(visitor, address, bundle)
            visitor.goto(f"{address}/audit")
            visitor.locator("input[type=file]").set_input_files(tmp_path / "svhn.npy")
            expect(visitor.locator(".st-key-files")).to_be_visible()
            (upload,) = temporary.rglob("svhn.npy")
        deadline = time.monotonic() + 60
        while upload.exists() and time.monotonic() < deadline:  # nobody else comes
            time.sleep(0.2)
        assert not upload.exists()

        with browser.new_page() as owner:
            owner.goto(server.owners_link)
            expect(owner.get_by_role("combobox", name="Demo or bundle")).to_have_value("private")
            assert (owner.url, "oodleak" in owner.evaluate("document.cookie")) == (f"{address}/", False)
            assert list(temporary.glob("oodleak-*"))
            expect(owner.get_by_text("The UMAP is being computed")).to_be_visible()
            workers = psutil.Process(server.process.pid).children()
            server.process.send_signal(signal.SIGHUP)  # as closing its terminal does
            server.process.wait(60)
        assert not list(temporary.glob("oodleak-*"))
        assert workers and not psutil.wait_procs(workers, 30)[1]


def test_no_page_takes_a_path_once_the_app_leaves_localhost(browser, tmp_path):
    write_bundle(tmp_path, names=["secret", "b"])
    # Still the loopback interface, but not one of the addresses that the app knows to be private.
    with serving([*APP[:-1], "--host=127.1", APP[-1]]) as server, browser.new_page() as page:
        become_owner(page, server)
        assert_takes_no_path(page, server.address, tmp_path)
        server.process.send_signal(signal.SIGINT)
        assert server.process.wait(60) == 0


def test_only_the_apps_own_names_are_answered(page, address):
    assert page.request.get(address, headers={"Host": "rebound.example"}).status == 400
    assert page.request.get(address, headers={"Host": "127.0.0.1"}).status == 200


@pytest.mark.parametrize("host", ["127.0.0.1", "LocalHost", "::1", "127.0.0.2", "192.0.2.7", "0.0.0.0", "::"])
def test_any_host_header_is_allowed_only_on_every_address(host):
    assert ("--server.allowedHosts=*" in server_flags(None, host, True)) == (host in ("0.0.0.0", "::"))


def test_the_key_on_a_browsers_command_line_works_once():
    query = f"key={gate.single_use_key()}&class=Bag".encode()
    request = gate.Request({"type": "http", "path": "/", "query_string": query, "headers": []})
    first, second = gate.redirect_for(request), gate.redirect_for(request)
    assert (gate.KEY in first.headers["set-cookie"], "set-cookie" in second.headers) == (True, False)
    assert first.headers["location"] == "./?class=Bag"


def test_a_visitor_is_kept_while_any_tab_is_open_and_for_a_while_after():
    visitor = visitors.visitor_of("browser", "closed tab")
    assert visitors.visitor_of("browser", "open tab") is visitor
    visitor.last_seen -= 1000
    assert visitors.forget_absent("open tab".__eq__, 100) == []
    assert visitors.forget_absent(lambda _: False, 100) == []
    visitor.last_seen -= 1000
    assert (visitors.forget_absent(lambda _: False, 100), visitor.folder.exists()) == ([visitor], False)
