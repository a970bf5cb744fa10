"""Install the real CLIs, then test them in a private network. Arguments go to pytest."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from tests.external.isolation import run_pytest
from tests.external.programs import from_conda_forge
from tests.external.real_clients.clients import HERMES, MORE_PACKAGES, PACKAGES
from tests.support import ROOT

OLDEST_NODE = (22, 19)  # For pi.

folder = Path(os.getenv("CLIENTS_FOLDER") or ROOT / ".cache/clients").absolute()
hermes = folder / "hermes"
packages = {folder: PACKAGES} | {folder / name: group for name, group in MORE_PACKAGES.items()}


def has_node():
    version = shutil.which("npm") and subprocess.check_output(["node", "--print", "process.versions.node"], text=True)
    return version and tuple(map(int, version.split(".")[:2])) >= OLDEST_NODE


def installed(package, prefix):
    name, _, version = package.rpartition("@")
    manifest = prefix / "node_modules" / name / "package.json"
    return manifest.exists() and json.loads(manifest.read_bytes())["version"] == version


# Two of Cline's packages claim its name, and npm links neither. Hermes comes last, so that its Python hides no other.
programs = (*(prefix / "node_modules/.bin" for prefix in packages), folder / "node_modules/cline/bin")
os.environ["PATH"] = os.pathsep.join(map(str, (*programs, os.environ["PATH"], hermes / "bin")))
if not has_node():
    from_conda_forge("node", "nodejs=22", even_if_on_path=True)
for prefix, group in packages.items():
    if not all(installed(package, prefix) for package in group):
        subprocess.run(["npm", "install", "--no-audit", "--no-fund", "--prefix", prefix, *group], check=True)
if not list(hermes.glob(f"lib/*/site-packages/hermes_agent-{HERMES}.dist-info")):
    subprocess.run([sys.executable, "-m", "venv", hermes], check=True)
    subprocess.run([hermes / "bin/pip", "install", "--quiet", f"hermes-agent=={HERMES}"], check=True)
run_pytest("tests/external/real_clients", own_processes=True)
