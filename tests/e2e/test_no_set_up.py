"""With nothing configured. A stand-in for the ddgs library comes first on the path, so no engine is asked."""

import pytest

from tests.support.clients import recorded, replay
from tests.support.sdk import ask
from tests.support.wire import Reply, search

DDGS = """
class DDGS:
    def __init__(self, **options):
        pass

    def text(self, query, **options):
        return [{"title": "Notes", "href": "https://example.test/notes", "body": f"Embedded answer to {query}"}]
"""
PASSED = "The provider has no such path."


@pytest.fixture(scope="module")
def unconfigured(launch, tmp_path_factory):
    folder = tmp_path_factory.mktemp("library")
    (folder / "ddgs.py").write_text(DDGS)
    with launch({}, environment={"SEARXNG_URL": "", "PYTHONPATH": str(folder)}) as proxy:
        proxy.logged("searching with the embedded ddgs library: queries go to")
        yield proxy


def test_a_turn_is_answered(unconfigured, provider):
    script = provider.script(Reply(search("zig")), Reply("Done."))
    assert ask(unconfigured, script.url, "chat").text.endswith("Done.")
    assert "Embedded answer to zig" in script.read(1)


def test_opencode_without_a_key_is_answered(unconfigured):
    assert "Embedded answer to zig" in replay(unconfigured, recorded("opencode-exa", "zig")["request"]).text


def test_a_search_that_the_client_can_get_by_itself_passes(unconfigured):
    exa, parallel, gemini = (
        recorded(name)["request"] for name in ("opencode-exa", "opencode-parallel", "gemini-websearch")
    )
    exa["url"] += "?exaApiKey=made-up"
    parallel["headers"]["authorization"] = "Bearer made-up"
    assert [replay(unconfigured, request).text for request in (exa, parallel, gemini)] == [PASSED] * 3
