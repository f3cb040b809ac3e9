import subprocess
import sys
import zipfile

from playwright.sync_api import expect

from benchmarks.browser import chromium, serving
from oodleak_core.support.paths import APP_FOLDER


def test_the_wheel_runs_its_demos_outside_the_checkout(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=APP_FOLDER, check=True
    )
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path)
    check = f"from oodleak_tools import cli; assert cli.__file__.startswith({str(tmp_path)!r}); cli.main()"
    command = [sys.executable, "-c", check]
    audit = subprocess.run([*command, "audit", "cifar10"], cwd=tmp_path, capture_output=True, text=True)
    assert (audit.returncode, "LEAK" in audit.stdout) == (1, True)
    with serving([*command, "app", "--no-browser", "--port="], cwd=tmp_path) as server, chromium() as browser:
        page = browser.new_page()
        page.goto(server.address)
        expect(page.locator(".verdict")).to_contain_text("The fingerprint fires", timeout=60_000)
