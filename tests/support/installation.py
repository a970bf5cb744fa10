"""A copy of the product that can be upgraded while it runs."""

import re
import shutil

from tests.support import ROOT


class Installation:
    """Put `folder` on PYTHONPATH. With `poll_seconds`, the launcher looks for new code that often."""

    def __init__(self, folder, poll_seconds=None):
        self.folder, self._poll_seconds = folder, poll_seconds

    def remove(self):
        shutil.rmtree(self.folder)

    def install(self, version, addon=None):
        (self.folder / "addon.py").unlink(missing_ok=True)  # So that nothing starts before the last file is there.
        shutil.copytree(ROOT / "websearch", self.folder / "websearch", dirs_exist_ok=True)
        self.edit("__init__.py", r'__version__ = ".*"', f'__version__ = "{version}"')
        if self._poll_seconds:
            self.edit(
                "launcher/proxy.py", r"_UPGRADE_POLL_SECONDS = .*", f"_UPGRADE_POLL_SECONDS = {self._poll_seconds}"
            )
        (self.folder / "addon.py").write_text(addon or (ROOT / "addon.py").read_text())

    def edit(self, name, pattern, replacement):
        file = self.folder / "websearch" / name
        text, count = re.subn(pattern, replacement, file.read_text(), count=1)
        assert count, f"{pattern} is not in {name}"
        file.write_text(text)
