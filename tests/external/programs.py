"""Installing a program that a suite needs and the machine lacks."""

import os
import shutil
import subprocess
import sys

from tests.support import ROOT


def from_conda_forge(program, package, even_if_on_path=False):
    """Put `program` on PATH, installing `package` into .cache/ if it has to, and return its path."""
    if not even_if_on_path and (found := shutil.which(program)):
        return found
    folder = ROOT / ".cache" / package.partition("=")[0]
    if not (folder / "bin" / program).exists():
        installer = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
        if not installer:
            sys.exit(f"These tests need {package}, or micromamba, mamba or conda to install it with.")
        options = ["--yes", "--quiet", "--prefix", folder.resolve(), "--override-channels", "--channel", "conda-forge"]
        subprocess.run([installer, "create", *options, package], check=True)
    os.environ["PATH"] = f"{folder / 'bin'}{os.pathsep}{os.environ['PATH']}"
    return str(folder / "bin" / program)
