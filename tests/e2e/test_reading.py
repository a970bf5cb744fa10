"""A search and a fetch through site readers, before and after an edit of the settings."""

from tests.fetch.sites import TOKEN, internet, post
from tests.support import PATIENCE
from tests.support.sdk import ask
from tests.support.web import hit, results
from tests.support.wire import Reply, fetch, search

PATIENT = """
import sys, websearch.search.searcher
websearch.search.searcher.READING_SECONDS = 60
sys.addaudithook(lambda event, facts: event == "subprocess.Popen" and print("starts", facts[1], flush=True))
"""


def settings(seconds):
    return {"search": {"timeout": seconds, "read_pages": 2}, "fetch": {"timeout": seconds, "github_token": TOKEN}}


def test_pages_are_read_and_counted_and_an_edit_keeps_the_workers_and_the_caches(launch, local, searxng, tmp_path):
    def read():
        script = local.script(Reply(search(query), fetch(issue)), Reply("Done."))
        assert ask(proxy, script.url, "chat", f"See {issue}").text.endswith("Done.")
        assert all(text in script.read(1) for text in ("limit is 1.0", "limit is 2.0", "The cure."))
        return len(sites.requests), proxy.log.count("common.worker")

    (patient := tmp_path / "patient.py").write_text(PATIENT)
    with internet(tmp_path) as (sites, upstream, root):
        issue, urls = sites.issue(7, [post("The cure.")]), [sites.question(number, 1) for number in (1, 2)]
        query = searxng.answer(results(*map(hit, ["https://gitlab.com/gone", *urls])), "the quokka limit of sites")
        environment = {"HTTPS_PROXY": upstream, "SSL_CERT_FILE": str(root)}
        with launch(settings(PATIENCE), environment=environment, arguments=["-s", patient]) as proxy:
            requests, workers = read()
            proxy.logged(r"3 results, 2 of 3 pages read, \d+ ms")
            proxy.configure(settings(PATIENCE + 1))
            proxy.logged("websearch: reloaded")
            # The search has three workers. The fetch starts a fourth if it finds none of them idle.
            assert read() == (requests, workers) and workers in (3, 4)
            proxy.logged("2 of 3 pages read, cached")
            assert len(searxng.asked(query)) == 1 and TOKEN not in proxy.log
