"""The model reads a page."""

import gzip

import pytest

from tests.support.sdk import ask
from tests.support.server import Response
from tests.support.wire import Reply, fetch

PDF = b"""%PDF-1.4
1 0 obj <</Type/Catalog/Pages 2 0 R>> endobj
2 0 obj <</Type/Pages/Kids[3 0 R]/Count 1>> endobj
3 0 obj <</Type/Page/Parent 2 0 R/MediaBox[0 0 200 50]/Contents 4 0 R
/Resources<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>>> endobj
4 0 obj <</Length 43>> stream
BT /F 9 Tf 9 9 Td (The code is 4711.) Tj ET
endstream endobj
trailer <</Root 1 0 R>>
startxref
0
%%EOF
"""


def model_reads(proxy, provider, url):
    script = provider.script(Reply(fetch(url)), Reply("Done."))
    assert ask(proxy, script.url, "chat", f"Read {url} please.").text.endswith("Done.")
    return script.read(1)


def test_the_model_answers_from_a_page(proxy, provider, pages, dialect, stream):
    url = pages.add("<script>hidden()</script><h1>Notes</h1><p>The code is <b>4711</b>.</p>")
    script = provider.script(Reply(fetch(url, "WebFetch")), Reply("It is 4711."))
    outcome = ask(proxy, script.url, dialect, f"Read {url}.", stream=stream)
    assert f"> **Web fetch:** {url}" in outcome.text.replace("<", "") and outcome.text.endswith("It is 4711.")
    assert "# Notes\n\nThe code is 4711." in script.read(1) and "hidden()" not in script.read(1)
    assert len(pages.visits(url)) == 1


@pytest.mark.parametrize(
    ("page", "kind", "text"),
    [
        (PDF, "application/pdf", "The code is 4711."),
        ('{"code": 4711}', "application/json", '"code": 4711'),
        ("Vec<T> holds 4711", "text/plain", "Vec<T> holds 4711"),
        ("<p>Größe 4711</p>".encode("latin-1"), "text/html; charset=iso-8859-1", "Größe 4711"),
    ],
    ids=["pdf", "json", "plain", "latin-1"],
)
def test_kinds_of_page(proxy, provider, pages, page, kind, text):
    assert text in model_reads(proxy, provider, pages.add(page, kind))


def test_a_redirect_is_followed(proxy, provider, pages):
    url = pages.add(Response(status=302, headers={"location": pages.add("<p>Moved here.</p>")}))
    assert "Moved here." in model_reads(proxy, provider, url)


@pytest.mark.parametrize(
    ("page", "cause"),
    [
        (Response(b"Gone", 404), "404"),
        (Response(b"\x89PNG\0", content_type="image/png"), "image/png"),
        (Response(gzip.compress(b"a" * 5_000_000), headers={"content-encoding": "gzip"}), "max_bytes"),
    ],
    ids=["missing", "image", "large"],
)
def test_a_failed_fetch_names_its_cause(proxy, provider, pages, page, cause):
    assert cause in model_reads(proxy, provider, pages.add(page))


def test_a_long_page_is_cut(proxy, provider, pages):
    text = model_reads(proxy, provider, pages.add("A line of text.\n" * 10_000, "text/plain"))
    assert 40_000 < len(text) < 52_000


def test_fetching_can_be_switched_off(frugal, provider, pages):
    url = pages.add("<p>Secret</p>")
    outcome = ask(frugal, provider.script(Reply(fetch(url))).url, "chat", f"Read {url}")
    assert "fetch.enabled" in outcome.text and not pages.visits(url)
