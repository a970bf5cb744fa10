import gzip
import io
import tracemalloc
import zlib

import brotli
import pypdf
import pytest
import zstandard
from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject

from websearch.extract import download as extraction
from websearch.extract.model import Download, PageError

ARTICLE = "<p>The article itself, which is long enough to be what the page is about.</p>"
COMPRESSORS = {
    "gzip": gzip.compress,
    "deflate": zlib.compress,
    "br": lambda data: brotli.compress(data, quality=1),
    "zstd": zstandard.compress,
}


def read(body, media_type="text/html", max_bytes=10**7, seconds=60, query="", **more):
    body = body.encode() if isinstance(body, str) else body
    return extraction.extract(Download("https://a.test/docs/", body, media_type, **more), max_bytes, seconds, query)


def pdf(*texts, password=None, **metadata):
    writer = pypdf.PdfWriter()
    font = DictionaryObject(
        {NameObject("/Subtype"): NameObject("/Type1"), NameObject("/BaseFont"): NameObject("/Courier")}
    )
    for text in texts:
        page, content = writer.add_blank_page(200, 200), DecodedStreamObject()
        page[NameObject("/Resources")] = DictionaryObject(
            {NameObject("/Font"): DictionaryObject({NameObject("/F"): font})}
        )
        content.set_data(f"BT /F 12 Tf ({text}) Tj ET".encode())
        page.replace_contents(content)
    writer.add_metadata({"/Title": "A paper"} | {f"/{name}": value for name, value in metadata.items()})
    if password:
        writer.encrypt(password)
    writer.write(file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize(
    "boilerplate",
    [
        "<nav>JUNK</nav>",
        "<footer>JUNK</footer>",
        "<script>JUNK</script><style>JUNK</style><!-- JUNK -->",
        "<div id='onetrust-banner-sdk'><p>JUNK</p></div>",
        "<div class='cookieConsent open'>JUNK <button>Accept</button></div>",
        "<div role='dialog'>JUNK</div>",
        "<div class='left-sidebar'><ul><li><a href='/a'>JUNK</a></ul></div>",
        "<header><a href='/'>JUNK</a></header>",
        "<div><a href='/'>JUNK</a></div><div><main></main></div>",
        "<span hidden>JUNK</span><div style='display:none'>JUNK</div>",
        "<img alt='JUNK' src='data:image/png;base64,JUNK'>",
    ],
)
def test_boilerplate_is_dropped(boilerplate):
    assert read(boilerplate + ARTICLE).text == read(ARTICLE).text


@pytest.mark.parametrize(
    "content",
    [
        "<form><p>KEPT</p></form>",
        "<main></main><div>KEPT, a comment by <a href='/u'>me</a></div>",
        "<div class='sidebar'>KEPT, a note beside the text</div>",
        "<div class='page with-footer'><h1>KEPT</h1></div>",
        "<section id='cookie-banner'><h2>Cookie banner</h2>KEPT</section>",
        "<div class='downloads threads'>KEPT</div>",
        "<header><h2>KEPT</h2></header>",
        "<details><summary>Why?</summary>KEPT</details>",
        "<noscript><p>KEPT</p></noscript>",
    ],
)
def test_content_that_looks_like_boilerplate_is_kept(content):
    assert "KEPT" in read(content + ARTICLE).text


@pytest.mark.parametrize(
    ("html", "markdown"),
    [
        ("<h2>Use<a href='#use'>¶</a></h2>", "## Use"),
        ("<a href='../x' title='T'>link</a><a href='/i'><img src=i></a>", "[link](https://a.test/x)"),
        ("<pre><span>if</span> a &lt; b:\n    <a href='/f'>f</a>()</pre>", "```\nif a < b:\n    f()\n```"),
        ("<table><tr><th>a<th>b<tr><td>1<td>2</table>", "| a | b |\n| --- | --- |\n| 1 | 2 |"),
        ("<table><tr><td><h2>T</h2><pre>a\nb</pre><td>side</table>", "## T\n\n```\na\nb\n```\n\nside"),
        ("2<sup>31</sup> \x1b[2J", "2^31^ [2J"),
    ],
)
def test_markdown(html, markdown):
    assert read(html).text == markdown


def test_a_large_page_loses_nothing_between_pieces():
    rows = "".join(f"<tr><td>row{number}<td>value" for number in range(4000))
    lines = read(f"<main>before<table><tr><th>Name<th>Value{rows}</table>after</main>").text.split("\n")
    assert [line for line in lines if "row" in line] == [f"| row{number} | value |" for number in range(4000)]
    assert {lines[at - 1] for at, line in enumerate(lines) if "---" in line} == {"| Name | Value |"}
    assert (lines[0], lines[-1]) == ("before", "after")


def test_title_and_date():
    page = read("<title> A\n title </title><meta property='article:published_time' content='2026-03-04T05:06Z'>text")
    assert (page.title, page.date) == ("A title", "2026-03-04")


def test_the_declared_charset_is_used():
    assert read("<meta charset=euc-kr><p>한국어".encode("euc-kr")).text == "한국어"
    assert read("<meta charset=utf-8><p>日本語".encode("shift_jis"), charset="shift_jis").text == "日本語"


def test_json_and_text_stay_as_written():
    assert read(r'{"v":1.10,"s":"\u4e2d\u0022\\u4e2d"}', "application/json").text == r'{"v":1.10,"s":"中\u0022\\u4e2d"}'
    assert read("  <b>a</b>\r\nb", "text/plain").text == "  <b>a</b>\nb"


def test_a_pdf_is_known_by_its_content_and_says_where_it_stopped(monkeypatch):
    document = pdf("one", "two", "three")
    page = read(document, "application/octet-stream")
    assert (page.title, page.text) == ("A paper", "## Page 1\n\none\n\n## Page 2\n\ntwo\n\n## Page 3\n\nthree")
    late = read(document, seconds=-1)
    assert (late.text, late.notice) == ("## Page 1\n\none", "Only the first 1 of 3 pages were read.")
    monkeypatch.setattr("websearch.extract.pdf.MAX_PAGES", 2)
    assert read(document).notice == "Only the first 2 of 3 pages were read."


@pytest.mark.parametrize(
    ("body", "more", "cause"),
    [
        (b"%PDF-1.7 and no more", {}, "damaged"),
        (pdf("a", password="b"), {}, "password"),
        (b"PK\3\4\0\0", {"media_type": "application/zip"}, "application/zip"),
        (b"<div id=app></div><script>run()</script>", {}, "JavaScript"),
        (b"text", {"compression": "lzma"}, "lzma"),
        (b"text", {"charset": "klingon"}, "klingon"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_read_says_why(body, more, cause):
    with pytest.raises(PageError, match=cause):
        read(body, **more)


@pytest.mark.parametrize("name", COMPRESSORS)
def test_a_bomb_is_refused_before_it_expands(name):
    assert read(COMPRESSORS[name](b"a" * 1000), "text/plain", 1000, compression=name).text == "a" * 1000
    bomb = COMPRESSORS[name](bytes(30_000_000))
    tracemalloc.start()
    try:
        with pytest.raises(PageError, match=r"fetch\.max_bytes"):
            read(bomb, "text/plain", 1000, compression=name)
        assert tracemalloc.get_traced_memory()[1] < 15_000_000
    finally:
        tracemalloc.stop()


def test_links_after_a_list_item_that_opens_with_a_fence_are_made_absolute():
    text = read("- ```sh\n  [a](b)\n  ```\n\n[Next](next.md)", "text/markdown").text
    assert "[a](b)" in text and "[Next](https://a.test/docs/next.md)" in text
