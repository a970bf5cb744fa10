import subprocess
import sys

import pytest

from tests.support import ROOT


@pytest.mark.skipif(sys.platform == "win32", reason="has no such limit")
@pytest.mark.parametrize(("hard", "printed"), [(1024, "1024 64"), (256, "256 16")])
def test_the_soft_limit_is_raised_and_our_sockets_keep_to_a_share(hard, printed):
    script = f"""if True:
        from resource import RLIMIT_NOFILE, getrlimit, setrlimit
        from websearch.fetch import capacity
        setrlimit(RLIMIT_NOFILE, (256, {hard}))
        capacity.raise_limit()
        print(getrlimit(RLIMIT_NOFILE)[0], capacity.socket_share())
    """
    assert subprocess.check_output([sys.executable, "-c", script], text=True, cwd=ROOT).strip() == printed
