"""Install the real CLIs, then test them in a private network. Arguments go to pytest."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from tests.real_clients.clients import PACKAGES
from tests.real_clients.isolation import run_pytest
from tests.support import ROOT

folder = Path(os.getenv("CLIENTS_FOLDER") or ROOT / ".cache/clients").absolute()


def installed(package):
    name, _, version = package.rpartition("@")
    manifest = folder / "node_modules" / name / "package.json"
    return manifest.exists() and json.loads(manifest.read_bytes())["version"] == version


if not shutil.which("npm"):
    sys.exit("These tests need Node.js 20 or later, with npm.")
if not all(map(installed, PACKAGES)):
    subprocess.run(["npm", "install", "--no-audit", "--no-fund", "--prefix", folder, *PACKAGES], check=True)
run_pytest("tests/real_clients", PATH=f"{folder}/node_modules/.bin:{os.environ['PATH']}")
