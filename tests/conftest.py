import gc
import os
import shutil

import pytest

pytest.register_assert_rewrite("tests.support")


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    return (os.cpu_count() or 1) + 1  # Some tests wait for a deadline, and leave their core idle.


def pytest_collection():
    gc.disable()  # Importing the SDKs makes thousands of classes and no garbage.


def pytest_collection_finish():
    gc.freeze()
    gc.set_threshold(50_000)
    gc.enable()


@pytest.fixture(scope="session", autouse=True)
def users_state(tmp_path_factory):
    """Stands in for the state folder of whoever runs the tests."""
    folder = tmp_path_factory.mktemp("users-state")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(folder))
        yield folder


@pytest.fixture(autouse=True)
def _nothing_written_there(users_state):
    yield
    if (stray := users_state / "websearch").exists():
        shutil.rmtree(stray)
        pytest.fail("This test writes to the user's state folder: give it a HOME or XDG_STATE_HOME of its own.")
