"""Editing config.yaml takes effect without a restart."""

from concurrent.futures import ThreadPoolExecutor

from tests.support import PATIENCE, ROOT
from tests.support.sdk import ask
from tests.support.server import Gate, eventually
from tests.support.web import fact
from tests.support.wire import Reply, search


def test_a_good_edit_applies_and_a_bad_one_keeps_the_last_good_settings(launch, provider, searxng):
    def settings(on_empty):
        return {"search": {"timeout": PATIENCE}, "intercept": {"on_empty": on_empty}}

    def empty_reply():
        return ask(proxy, provider.script(Reply()).url, "chat")

    gate = Gate()
    query = searxng.hold(gate)
    script = provider.script(Reply(search(query)), Reply("Done."))
    with launch(settings("error")) as proxy, ThreadPoolExecutor() as pool:
        assert empty_reply().error
        under_way = pool.submit(ask, proxy, script.url, "chat")
        assert gate.reached.wait(PATIENCE)

        proxy.configure(settings("text"))
        eventually(lambda: "empty" in empty_reply().text)
        gate.open()
        assert under_way.result().text.endswith("Done.") and fact(query) in script.read(1)

        proxy.configure("intercept:\n  on_emty: pass\n")
        eventually(lambda: "empty" in empty_reply().text and "on_emty" in proxy.log)
        assert "empty" in empty_reply().text and proxy.log.count("on_emty") == 1

        proxy.configure(settings("error"))
        eventually(lambda: empty_reply().error)
        assert "Traceback" not in proxy.log


FAULT = """
from websearch import config
real = config.loader.read
config.loader.read = lambda path: 1 / 0 if "# fault" in path.read_text() else real(path)
"""


def test_edits_are_still_followed_after_an_unexpected_error(launch, tmp_path):
    (script := tmp_path / "fault.py").write_text(FAULT)
    with launch(arguments=["-s", script], environment={"PYTHONPATH": str(ROOT)}) as proxy:
        proxy.configure("# fault")
        proxy.logged("the last good settings stay")
        proxy.configure("search: {results: 3}")
        assert proxy.logged("websearch: reloaded (.*);")[1].startswith(str(proxy.config))


def test_an_edit_of_allow_clients_opens_and_closes_the_port(launch):
    with launch({}, listen=("--listen-port", "0")) as proxy:
        for allowed, addresses in ((["10.7.0.0/16"], {"0.0.0.0"}), ([], {"127.0.0.1"})):
            start = len(proxy.log)
            proxy.configure({"allow_clients": allowed})
            proxy.logged("websearch: reloaded", start)
            assert set(proxy.probe()["listening"]) - {"::"} == addresses
