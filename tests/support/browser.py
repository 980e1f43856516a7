"""The system's Chromium, driven by Playwright."""

from contextlib import closing, contextmanager

from playwright.sync_api import sync_playwright

from tests.support.programs import program

_OFFLINE_FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--disable-sync"]


@contextmanager
def chromium():
    executable = program("chromium")
    with (
        sync_playwright() as playwright,
        closing(
            playwright.chromium.launch(executable_path=executable, args=["--disable-gpu", *_OFFLINE_FLAGS])
        ) as browser,
    ):
        yield browser
