import json
import subprocess
import sys

import pytest

from tests.support import ROOT


def test_upkeep_needs_little_free_space_and_listing_needs_none(tmp_path):
    if subprocess.run(f"unshare -rm mount -t tmpfs tmpfs {tmp_path}", shell=True, capture_output=True).returncode:
        pytest.skip("this system gives no mount namespace")
    command = ["unshare", "-rm", sys.executable, "-m", "tests.store.small_disk", tmp_path, "12"]
    done = subprocess.run(command, cwd=ROOT, env={"PATH": "/usr/bin:/bin"}, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    sizes, listed = json.loads(done.stdout).values()
    assert 4 < sizes.pop("trimmed to half")["megabytes"] < 6
    assert len(sizes) == 4 and all(each["megabytes"] < 0.3 for each in sizes.values())
    assert [text.split()[3] for text in listed.values()] == ["zig", "newest", "newest"]
