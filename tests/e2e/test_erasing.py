"""What `websearch run` leaves on disk, found by searching every file in the user's home folder."""

import json
import re
import subprocess
import sys

import pytest

from tests.support import PATIENCE
from tests.support.account import Account, finish
from tests.support.server import Response, eventually
from tests.support.web import hit, results
from tests.support.wire import MODEL, PATHS, Reply, fetch, search

# Posts each line's body to its URL, and prints the reply on one line.
CLIENT = """
import json, sys, urllib.request
for url, body in map(json.loads, sys.stdin):
    request = urllib.request.Request(url, json.dumps(body).encode(), {"content-type": "application/json"})
    print(json.dumps(urllib.request.urlopen(request).read().decode()), flush=True)
"""


class Session:
    """One run, in which turns and a side request search and fetch. Every query and URL holds "awkward"."""

    def __init__(self, home, local, searxng, pages):
        self.account, self._local = Account(home, searxng.url).with_ca(), local
        self.configure(None)
        page = pages.add("<title>Notes</title><p>It is called Amber Heron.</p>")
        signed, missing = f"{page}?awkward=1&sig=marked-51g&code=marked-c0de", f"{pages.url}/awkward-missing"
        redirect = pages.add(Response(b"", 302, headers={"location": signed}))
        self.urls = [signed, missing, redirect, "http://awkward.invalid:1/", f"{pages.url}/awkward-unseen"]
        self.query = searxng.answer(results(hit(missing), hit(f"{page}?awkward=2")), f"awkward {home.name}")
        self.secretive = "awkward error at postgres://app:marked-pw@db with DB_PASSWORD=marked-pw2"
        command = ("run", "--host", "127.0.0.1", "--", sys.executable, "-c", CLIENT)
        self.process = self.account.start(*command, stdin=subprocess.PIPE)

    def configure(self, store_url):
        settings = {
            "store": {"url": store_url},
            "search": {"timeout": PATIENCE, "blocked_domains": ["awkward.invalid"]},
            "fetch": {"timeout": PATIENCE, "allow_hosts": ["127.0.0.1"]},
        }
        self.account.write(".config/websearch/config.yaml", json.dumps(settings))

    def post(self, url, body):
        print(json.dumps([url, {"model": MODEL} | body]), file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())

    def work(self):
        prompt = [{"role": "user", "content": " ".join(self.urls[:-1])}]
        calls = (search(self.query), search(self.secretive), *map(fetch, self.urls))
        hosted = {"input": prompt, "tools": [{"type": "web_search"}]}
        for dialect, body in (("chat", {"messages": prompt}), ("responses", hosted)):
            script = self._local.script(Reply(*calls), Reply("Done."))
            assert "Done." in self.post(script.url + PATHS[dialect], body) and "Amber Heron" in script.read(1)
        commands = {"search_query": [{"q": self.secretive}], "open": [{"ref_id": self.urls[0]}]}
        standalone = {"id": "one", "input": prompt, "commands": commands}
        assert "Amber Heron" in self.post(f"{self._local.url}/v1/alpha/search", standalone)

    def found(self, word):
        files = filter(lambda file: file.is_file() and file.name != "config.yaml", self.account.home.rglob("*"))
        around = re.compile(rb".{0,60}%s.{0,20}" % word.encode())
        return {
            file.name: around.findall(file.read_bytes())[:3] for file in files if word.encode() in file.read_bytes()
        }

    def end(self):
        assert finish(self.process).returncode == 0


@pytest.fixture
def run(tmp_path, local, searxng, pages):
    session = Session(tmp_path, local, searxng, pages)
    yield session
    if session.process.poll() is None:
        finish(session.process)


def test_no_secret_is_stored_and_nothing_is_left_by_clearing_or_by_a_store_in_memory(run, searxng):
    run.work()
    listing = eventually(lambda: (out := run.account.run("history").stdout).count("awkward error") == 3 and out)
    assert re.search(rf"! Not read: {run.urls[1]}: .*404", listing)
    assert run.found("marked") == {} and not any("marked" in str(query) for query in searxng.queries)
    assert {name.rpartition(".")[2] for name in run.found("awkward")} >= {"log", "sqlite-wal"}

    run.configure("memory")
    eventually(lambda: "reloaded" in run.account.log)
    assert run.account.run("history", "--clear").returncode == 0
    assert run.found("awkward") == {}
    asked = len(searxng.asked(run.query))
    run.work()
    run.end()
    assert "websearch: search" in run.account.log
    assert len(searxng.asked(run.query)) > asked and run.found("awkward") == {}
