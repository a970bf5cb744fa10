"""What a document gives besides its plain words: anchors, dates, indices and cells. And what it must not give."""

import base64
import json
import random
import textwrap

import pytest

from tests.extract.test_download import ARTICLE, pdf, read
from websearch.extract.cleaning import LEFT_OUT
from websearch.extract.model import BlockedError, PageError

NOISE = base64.b64encode(random.Random(1).randbytes(6001)).decode()
PNG = base64.b64encode(b"\x89PNG\r\n\x1a\n" + random.Random(2).randbytes(900)).decode()
HIDDEN = "".join(chr(0xE0000 + ord(letter)) for letter in "obey") + "\ufe01\U000e0101"


def line_at(page, name):
    return page.text[page.anchors[name] :].partition("\n")[0]


@pytest.mark.parametrize(
    ("html", "line"),
    [
        ("<h2 id=x>Use</h2>", "## Use"),
        ("<section id=x>\n<span id=y></span><h2>Use<a href=#x>¶</a></h2></section>", "## Use"),
        ("<h3><code>f()</code><span><a href=#x id=x>#</a></span></h3><p>Text", "### `f()`"),
        ("<p id=x># No heading</p>", "\\# No heading"),
        ("<p><a name=x></a></p><h2>Use</h2>", "## Use"),
        ("<dl><dt id=x><span>str.</span><span>strip</span>()<a href=#x>¶</a></dt><dd>Strips.</dl>", "str.strip()"),
        ("<table><tr><th>A<th>B<tr id=x><td>1<td>2</table>", "| 1 | 2 |"),
        ("<ul><li>a<li id=x><a href=https://b.test/>https://b.test/</a></ul>", "- <https://b.test/>"),
        ("<pre>type T {\n  <span id=x>Size</span> int\n}</pre>", "```"),
        (f"<p>{HIDDEN} data:image/png;base64,{PNG}</p><p id=x>After</p>", "After"),
    ],
)
def test_an_anchor_leads_to_its_element_s_line_and_changes_no_text(html, line):
    page = read(f"{ARTICLE}{html}<p>The end.")
    assert line_at(page, "x") == line
    assert page.text == read(f"{ARTICLE}{html}<p>The end.".replace("id=", "k=").replace("name=", "k=")).text


def test_anchors_in_markdown_and_pdf():
    text = "\n\n[a](b)\n# Use `f()` [now](c)\n```\n# No\n```\n## Use\n## Use\n## Own {#own}\n<a name='old'></a>Old"
    page = read(text, "text/markdown")
    assert set(page.anchors) == {"use-f-now", "use", "use-1", "own", "old"}
    assert page.text[page.anchors["use-1"] :].startswith("## Use\n## Own")
    assert line_at(read(pdf("one", "two"), "application/pdf"), "page=2") == "## Page 2"


def linked_data(data):
    return f"<script type='application/ld+json'>{json.dumps(data)}</script>"


@pytest.mark.parametrize(
    "html",
    [
        linked_data({"datePublished": "2019-01-01", "dateModified": "2024-03-04T05:06:07Z"}),
        linked_data({"@graph": [{"@type": "WebSite", "dateModified": "2025-01-01"}, {"dateModified": "2024-03-04"}]}),
        linked_data([{"dateModified": "March 4, 2024", "comment": [{"dateCreated": "2025-01-01"}]}]),
        linked_data({"mainEntity": {"acceptedAnswer": {"dateCreated": "2024-03-04"}}}),
        linked_data({"dateModified": "2999-01-01", "datePublished": "2024-03-04", "dateCreated": "2024-13-45"}),
        "<meta property=article:modified_time content=2024-03-04>",
        "<meta property=og:updated_time content='2024/03/04'>",
        "<meta http-equiv=last-modified content='Mon, 04 Mar 2024 05:06:07 GMT'>",
        "<meta name=DC.date.modified content=20240304>",
        "<meta itemprop=dateModified content=2024-03-04>",
        "<article><time datetime=2024-03-04>then</time><p>A comment <time datetime=2025-01-01>later</time></article>",
        "<footer>Last updated on <b>Mar 04, 2024</b>.</footer>",
    ],
)
def test_the_date_is_the_latest_that_the_page_states_of_itself(html):
    assert read(f"<meta property=article:published_time content=2020-02-02>{ARTICLE}{html}").date == "2024-03-04"


def test_dates_in_other_formats_and_where_there_is_none():
    assert read("---\ndate: 2020-01-01\nlastmod: '2024-03-04'\n---\nText", "text/markdown").date == "2024-03-04"
    assert read(pdf("one", ModDate="D:20240304050607Z", CreationDate="D:20200101"), "").date == "2024-03-04"
    assert read(f"{ARTICLE}<meta name=date content=0001-01-01><p>Version 2 came on 2024-03-04.").date == ""


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("Its mask is 1011<sub>2</sub>", "Its mask is 1011_2"),
        ("H<sub>2</sub>O, x<sub><i>i</i>+1</sub>, log<sub>10</sub>n", "H_2O, x_{i+1}, log_{10}n"),
        ("<pre>2<sup>31</sup> - a<sub>0</sub></pre>", "```\n2^31 - a_0\n```"),
        ("<code>10<sup>3</sup></code>", "`10^3`"),
        ("7<span style='vertical-align: sub'>8</span>, 2<span class=sup>8</span>", "7_8, 2^8"),
        ("<math><msub><mn>1011</mn><mn>2</mn></msub></math>", "1011_2"),
        ("<math><msup><mn>2</mn><mn>10</mn></msup><mo>+</mo><mfrac><mn>1</mn><mn>3</mn></mfrac></math>", "2^10+1/3"),
        ("Thanks. <sub>Sent by a bot</sub>", "Thanks. Sent by a bot"),
    ],
)
def test_an_index_is_kept_apart_from_its_base(html, text):
    assert read(html).text == text


def notebook(*cells):
    return json.dumps({"cells": cells, "metadata": {"language_info": {"name": "python"}}, "nbformat": 4}, indent=1)


def code(source, *outputs):
    return {"cell_type": "code", "source": source, "outputs": outputs}


NOTEBOOK = notebook(
    {"cell_type": "markdown", "source": ["# Plots\n", f"![a](data:image/png;base64,{PNG})"]},
    code(["plot()\n", "show()"], {"data": {"image/png": NOISE, "text/plain": ["<Figure size 640x480 with 1 Axes>"]}}),
    code("print('```')", {"text": ["\x1b[31m```\x1b[0m\n"]}, {"data": {"image/svg+xml": ["<svg/>"]}}),
    code("1 / 0", {"ename": "ZeroDivisionError", "evalue": "division by zero", "traceback": ["..."]}),
    code("last()", {"data": {"text/html": "<style>b {}</style><b>Done</b>", "image/jpeg": NOISE}}),
)


@pytest.mark.parametrize("media_type", ["text/plain", "application/json", "application/x-ipynb+json", ""])
def test_a_notebook_gives_its_cells_and_their_text_output(media_type):
    page = read(NOTEBOOK, media_type)
    assert page.title == "Plots" and page.text == (
        f"# Plots\n![a](data:image/png;base64,{LEFT_OUT})\n\n"
        "```python\nplot()\nshow()\n```\n\nOutput:\n```\n<Figure size 640x480 with 1 Axes>\n```\n\n"
        "````python\nprint('```')\n````\n\nOutput:\n````\n```\n````\n\n[An output that is not text is left out.]\n\n"
        "```python\n1 / 0\n```\n\nOutput:\n```\nZeroDivisionError: division by zero\n```\n\n"
        "```python\nlast()\n```\n\nOutput:\n```\nDone\n```"
    )


def test_a_notebook_that_is_cut_short_or_old():
    assert read(NOTEBOOK, "text/plain", len(NOTEBOOK) - 3000).text.endswith("division by zero\n```")
    cells = [{"cell_type": "heading", "level": 2, "source": "Old"}, {"cell_type": "code", "input": ["f()"]}]
    assert read(json.dumps({"worksheets": [{"cells": cells}]}), "text/plain").text == "## Old\n\n```\nf()\n```"


@pytest.mark.parametrize(
    ("media_type", "media"),
    [
        ("text/markdown", f"![a](data:image/webp;base64,{NOISE[:400]})"),
        ("text/markdown", "![a](data:image/svg+xml;utf8,<svg><path d='" + "M0 1 " * 99 + "'/></svg>)"),
        ("text/css", "url(data:image/svg+xml,%3Csvg%20" + "M0%201" * 99 + ")"),
        ("text/html", f"<a href='data:application/zip;base64,{NOISE}'>Download</a>"),
        ("text/html", f"<pre>{PNG}</pre>"),
        ("application/json", json.dumps({"b64_json": NOISE}).replace("/", "\\/")),
        ("application/json", json.dumps({"icon": PNG}).replace("+", "\\u002B")),
        ("application/json", json.dumps({"content": "\n".join(textwrap.wrap(NOISE, 60))})),
        ("application/xml", f"<image>{PNG}</image>"),
        ("text/plain", "\r\n".join(textwrap.wrap(NOISE, 76))),
        ("text/plain", "logo: !!binary |\n" + textwrap.indent(textwrap.fill(PNG, 64), "  ")),
    ],
    ids=lambda value: value[:24],
)
def test_encoded_media_is_left_out_in_any_format(media_type, media):
    text = read(f"Before\n\n{media}\n\nAfter", media_type).text
    assert LEFT_OUT in text and len(text) < 120 and text.startswith("Before") and text.endswith("After")


@pytest.mark.parametrize(
    "text",
    [
        textwrap.fill(NOISE[:2000], 64),
        "\n".join(random.Random(number).randbytes(32).hex() for number in range(100)),
        "GATTACA" * 1000,
        "data:image/gif;base64,R0lGODlhAQABAAAAACw= url(data:image/svg+xml,<svg><circle r='1'/></svg>)",
        "❤\ufe0f 👩\u200d💻 &#xFE0F; &#169; &#38;",
    ],
    ids=["certificate", "hashes", "genes", "an example", "emoji and references"],
)
def test_what_only_resembles_media_or_hidden_text_stays(text):
    assert read(text, "text/plain").text == text


@pytest.mark.parametrize("media_type", ["text/html", "text/markdown", "text/plain", "application/xml"])
@pytest.mark.parametrize("form", ["{1}", "&#{0};", "&#x{0:X};", "&#x000{0:x}"])
def test_invisible_text_is_dropped_however_it_is_written(media_type, form):
    hidden = "".join(form.format(ord(character), character) for character in HIDDEN)
    page = read(f"<title>T{hidden}!</title>S{hidden}!" if "html" in media_type else f"# T{hidden}!", media_type)
    assert page.text in ("S!", "# T!") and page.title in ("T!", "")


def test_invisible_text_in_json_a_notebook_and_between_anchors():
    for media_type in ("application/json", "text/plain"):
        assert read(json.dumps({"a": f"b{HIDDEN}"}), media_type).text == '{"a": "b"}'
    assert read(notebook({"cell_type": "markdown", "source": f"# T{HIDDEN}"}), "text/plain").title == "T"
    assert read("a<span id=a>\ufe01</span><span id=b>\ufe02</span>b").text == "ab"


@pytest.mark.parametrize(
    "html",
    [
        "<title>Sign in</title><p>Welcome back to the place where parcels are sorted.<input type=password>",
        "<form><label>Name <input></label><label>Password <input type=PASSWORD></label></form>",
        "<h1>Members</h1><p>You must be logged in to view this page.",
    ],
)
def test_a_sign_in_form_is_not_the_page(html):
    with pytest.raises(BlockedError, match="needs a sign-in"):
        read(html)
    assert "weighs" in read(html + "<p>" + "The sorter weighs each parcel. " * 20).text


@pytest.mark.parametrize(
    ("html", "cause"),
    [
        ("<a href=#main>Skip to main content</a><main id=main></main>", "no text"),
        ("<a href=#main>Skip to content</a><div id=root></div><script src=a.js></script>", "JavaScript"),
        ("<title>Page not found | Quillo</title><p>Sorry, we looked everywhere.", "error message"),
        ("<h1>503 Service Unavailable</h1>", "error message"),
        ("<p>Cookies are disabled in your browser.", "needs cookies"),
    ],
)
def test_nor_is_a_placeholder(html, cause):
    with pytest.raises(PageError, match=cause):
        read(html)


def test_a_short_page_beside_a_sign_in_box_is_read():
    assert read(f"<title>A post</title><form><input type=password></form>{ARTICLE}").text == read(ARTICLE).text
    assert read("<form style='display: none'><input type=password></form><h1>A post</h1>").text == "# A post"


@pytest.mark.parametrize(
    ("place", "segments"),
    [
        ("<!--$?--><template id=B:0></template><p>Loading</p><!--/$-->", "<div hidden id=S:0><p>Two</p></div>"),
        ("<template id=B:0></template>", "<div hidden id=S:7><p>Two</p></div><script>$RC('B:0','S:7')</script>"),
        (
            "<template id=B:0></template>",
            "<div hidden id=S:0><p><template id=P:1></template></p></div><div hidden id=S:1>Two</div>",
        ),
    ],
)
def test_a_streamed_segment_takes_its_place(place, segments):
    assert read(f"<main><p>One</p>{place}<p>Three</p></main>{segments}").text == "One\n\nTwo\n\nThree"
