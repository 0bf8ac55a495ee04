"""Fixtures that several areas share: two browsers, and the command line."""

import os
import shutil

import pytest
from click.testing import CliRunner

from streamlb.cli import main


def installed(*names):
    """The first of these programs that is on PATH. Without one a test is skipped, but fails in CI."""
    program = next(filter(None, map(shutil.which, names)), None)
    if program is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"there is no {names[0]} on PATH")
    return program


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    """Headless Firefox, for local files. It is offline and resolves no names, so it calls no service."""
    program, folder = installed("firefox-esr", "firefox"), tmp_path_factory.mktemp("firefox")
    from marionette_driver.marionette import Marionette

    driver = Marionette(
        bin=program,
        app="fxdesktop",
        port=0,
        headless=True,
        app_args=["--offline"],
        prefs={"network.dns.disabled": True, "network.proxy.type": 0},
        workspace=str(folder),
        gecko_log=str(folder / "gecko.log"),
    )
    driver.start_session()
    yield driver
    driver.quit(in_app=False)
    driver.cleanup()


@pytest.fixture(scope="module")
def browser():
    """Headless Chromium. Playwright holds an event loop while it is open, so it is closed after each module."""
    program = installed("chromium", "chromium-browser", "google-chrome")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=program)
        yield launched
        launched.close()


@pytest.fixture
def page(browser):
    """An offline page for `page.goto(path.as_uri())`. A script error, a dialog or a remote request fails the test."""
    context = browser.new_context(offline=True, viewport={"width": 1200, "height": 900})
    opened, faults = context.new_page(), []

    def only_local(route):
        if route.request.url.startswith("file:"):
            route.continue_()
        else:
            faults.append(f"requested {route.request.url}")
            route.abort()

    context.route("**/*", only_local)
    opened.on("pageerror", lambda error: faults.append(f"script error: {error}"))
    opened.on("console", lambda line: faults.append(f"console: {line.text}") if line.type == "error" else None)
    opened.on("dialog", lambda dialog: (faults.append(f"dialog: {dialog.message}"), dialog.dismiss()))
    yield opened
    context.close()
    assert not faults


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """`cli("run", ...)` runs the command in a scratch folder, checks its exit code, and returns click's result."""
    monkeypatch.chdir(tmp_path)

    def invoke(*arguments, code=0):
        result = CliRunner().invoke(main, [str(a) for a in arguments], catch_exceptions=False, prog_name="streamlb")
        assert result.exit_code == code, result.output
        return result

    return invoke
