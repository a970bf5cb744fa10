"""Install valkey-server if there is none, then run the store's tests with it. Arguments go to pytest."""

import os
import sys

from tests.external.programs import from_conda_forge
from tests.store.server import VARIABLE
from tests.support import ROOT

program = from_conda_forge("valkey-server", "valkey-server")
os.chdir(ROOT)
command = [sys.executable, "-m", "pytest", "-q", "tests/store", "tests/external/real_servers", *sys.argv[1:]]
os.execve(sys.executable, command, os.environ | {VARIABLE: program})
