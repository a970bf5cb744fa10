"""Get llama.cpp and a small model, then test with them in a private network. Arguments go to pytest."""

from tests.external.isolation import run_pytest
from tests.external.programs import from_conda_forge
from tests.external.real_model.weights import write_gguf
from tests.support import ROOT

weights = ROOT / ".cache/smollm2.gguf"
weights.parent.mkdir(exist_ok=True)

from_conda_forge("llama-server", "llama.cpp")
if not weights.exists():
    write_gguf(weights)
run_pytest("tests/external/real_model", WEIGHTS=str(weights))
