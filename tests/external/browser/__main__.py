"""Drive mitmweb in Chromium, in a private network. Arguments go to pytest.

SCREENSHOT names a file for the picture in the docs, and SCREENSHOTS a folder for one of each test.
"""

import os
import shutil
import sys

from tests.external.isolation import run_pytest

if not (browser := next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)):
    sys.exit("This test needs Chromium on PATH. On Debian: apt-get install chromium")
run_pytest(
    "tests/external/browser", CHROMIUM=browser, **{name: os.getenv(name, "") for name in ("SCREENSHOT", "SCREENSHOTS")}
)
