"""Finds a Chromium-based browser for the tests that need one."""

import os
import shutil

import pytest
from playwright.sync_api import Error

EXECUTABLE_NAMES = (
    "chromium-headless-shell",  # starts in a third of the time
    "chromium",
    "chromium-browser",
    "google-chrome",
    "google-chrome-stable",
)


def launch_browser(playwright):
    """Launch a browser on the PATH, else Playwright's own. With neither, skip; in CI, fail."""
    errors = []
    for executable_path in [*filter(None, map(shutil.which, EXECUTABLE_NAMES)), None]:
        try:
            return playwright.chromium.launch(executable_path=executable_path)
        except Error as error:
            errors.append(error.message.splitlines()[0])
    skip_or_fail = pytest.fail if os.environ.get("CI") else pytest.skip
    return skip_or_fail(
        f"No browser starts. Install Chromium, or run `playwright install`. {errors}"
    )
