"""Get llama.cpp and a small model, then test with them in a private network. Arguments go to pytest."""

import os
import shutil
import subprocess
import sys

from tests.real_clients.isolation import run_pytest
from tests.real_model.weights import write_gguf
from tests.support import ROOT

installation, weights = ROOT / ".cache/llama.cpp", ROOT / ".cache/smollm2.gguf"
path = f"{os.environ['PATH']}:{installation}/bin"
weights.parent.mkdir(exist_ok=True)

if not shutil.which("llama-server", path=path):
    if not (conda := shutil.which("micromamba") or shutil.which("conda")):
        sys.exit("These tests need llama-server on PATH, or micromamba or conda to install it.")
    subprocess.run([conda, "create", "-y", "-p", installation, "-c", "conda-forge", "llama.cpp"], check=True)
if not weights.exists():
    write_gguf(weights)
run_pytest("tests/real_model", PATH=path, WEIGHTS=str(weights))
