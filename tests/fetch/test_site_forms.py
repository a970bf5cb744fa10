"""Made-up pages in the forms of real sites."""

import base64
import json
import random
from contextlib import suppress
from pathlib import Path

import pytest

from tests.extract.test_download import read
from websearch.extract.html import tree
from websearch.extract.model import BlockedError, PageError

PAGES = json.loads((Path(__file__).parents[1] / "data" / "pages.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page["name"])
def test_a_page_shows_its_content_and_no_more(page):
    body = page.get("html") or base64.b64decode(page["html_base64"])
    media_type, _, charset = page["content_type"].partition("; charset=")
    if not page["must_show"]:
        with pytest.raises(BlockedError, match="bot challenge"):
            read(body, media_type, charset=charset)
        return
    text = read(body, media_type, charset=charset).text
    assert [part for part in page["must_show"] if part not in text] == []
    assert [part for part in page["must_not_show"] if part in text] == []


PROSE = "<p>" + "The sorter weighs each parcel before it picks a belt. " * 15 + "</p>"


def shown(html):
    return read(f"<main><h1>Guide</h1>{PROSE}{html}</main>").text.partition("belt.\n")[2].lstrip("\n")


def links(name, count=8, start="/"):
    return "".join(f"<li><a href='{start}{number}'>{name} {number}</a>" for number in range(count))


@pytest.mark.parametrize(
    "html",
    [
        "<div class='tab-pane' style='display: none'>KEPT</div>",
        "<button aria-controls=more>More</button><div id=more hidden>KEPT</div>",
        "<h3>Why?</h3><div class=hidden>KEPT</div>",
        "<div hidden=until-found>KEPT</div>",
        "<div class='hidden md:block'>KEPT</div>",
        "<div aria-hidden=true><p>KEPT</p></div>",
        "<div><template shadowrootmode=open><p>KEPT</p></template></div>",
        "<noscript><iframe src=/count /></noscript><p>KEPT</p>",
        "<div class=signature>void KEPT(int belt)</div>",
        "<div class=popup>KEPT, as it explains the option.</div>",
        "<div class='no-ads'>KEPT</div>",
        "<div class='card-footer'>KEPT, since it is a whole sentence.</div>",
        "<blockquote>A saying<footer>KEPT</footer></blockquote>",
        f"<div class=toc><ul>{links('KEPT')}</ul></div>",
        "<table class=sticky-header><tr><th>A<th>B<tr><td><a href=/a>KEPT in a link</a><td><a href=/b>b</a></table>",
        "<article><header><a href=/a>KEPT is the headline of one entry in a list</a></header></article>",
        "<article><header><a href=/members/1>KEPT</a><a href=/p/1><time>May 1</time></a></header>A post</article>",
        "<article><footer><a href=/p/1><time>KEPT</time></a></footer>A post</article>",
        "<p>Call <a href=/a>save</a> KEPT</p>" * 3,
    ],
)
def test_content_in_other_forms_is_kept(html):
    assert "KEPT" in shown(html)


@pytest.mark.parametrize(
    "html",
    [
        f"<div class=toc><ul>{links('Heading', start='#')}</ul></div>",
        "<form><p>Write your answer.</p><textarea></textarea></form>",
        "<ul><li><a href=/reply?to=1>Reply</a><li><a href=#>Share</a></ul>" * 3,
        "<div class=signature id=sig12>Belts are for life.</div><dl class=memberStats><dt>Posts<dd>12</dl>",
        "<noscript>Please enable JavaScript.</noscript>",
        "<template><p>{{ row }}</p></template>",
        "<div class=shareButtons>Share on <a href=/x>X</a></div>",
    ],
)
def test_furniture_in_other_forms_is_dropped(html):
    assert shown(f"<p>Before</p>{html}<p>After</p>") == "Before\n\nAfter"


@pytest.mark.parametrize(
    "html",
    [
        "<pre>if a:<br>  b()</pre>",
        "<pre><code><div>if a:</div><div>  b()</div></code></pre>",
        "<pre><code><span class=line>if a:</span>\n<span class=line>  b()</span></code></pre>",
        "<pre><span style='display:block'>if a:</span><span style='display:block'>  b()</span></pre>",
        "<pre><code><span class=x1><b>if</b> a:</span><span class=x1>  <b>b</b>()</span></code></pre>",
        "<pre><span class=lineno>1 </span>if a:\n<span class=lineno>2 </span>  b()</pre>",
        "<pre><span class=q>1</span>if a:\n<span class=q>2</span>  b()</pre>",
        "<pre><ol><li>if a:<li>  b()</ol></pre>",
        "<pre><button>Copy</button><code>if a:\n  b()</code></pre>",
        "<div><div class=gutter>1<br>2</div><pre>if a:\n  b()</pre></div>",
        "<table><tr><td><pre>1\n2</pre><td><pre>if a:\n  b()</pre></table>",
        "<table><tr><td class=blob-num>1<td>if a:<tr><td class=blob-num>2<td>  b()</table>",
        "<div class=cm-content><div class=cm-line>if a:</div><div class=cm-line>  b()</div></div>",
        "<code><pre>if a:\n  b()</pre></code>",
        "<code>if a:<br>&nbsp;&nbsp;b()</code>",
        "<pre><pre>if a:\n  b()</pre></pre>",
    ],
)
def test_code_is_as_it_was_written(html):
    assert shown(html) == "```\nif a:\n  b()\n```"


@pytest.mark.parametrize(
    ("html", "markdown"),
    [
        ("<pre>1\n2</pre><pre>1 one\n2 two</pre>", "```\n1\n2\n```\n\n```\n1 one\n2 two\n```"),
        ('<pre class=language-html>&lt;div class="a"&gt;</pre>', '```html\n<div class="a">\n```'),
        ("<p role=tab id=t>Linux</p><div role=tabpanel aria-labelledby=t hidden>apt</div>", "Linux:\n\napt"),
        ("<details><summary><h4>Why?</h4></summary>So.</details>", "#### Why?\n\nSo."),
        ("<h4><span class=name>amount</span><span class=type>integer</span></h4>", "#### amount integer"),
        ("<p><span class=a>sor</span><span class=b>ter</span></p>", "sorter"),
        ("<p>So <script type='math/tex'>a^2</script>.</p>", "So $a^2$."),
        (
            "<p>So <span class=katex><span><math><mi>a</mi><annotation encoding='application/x-tex'>a^2</annotation>"
            "</math></span><span aria-hidden=true>a2</span></span>.</p>",
            "So $a^2$.",
        ),
        (
            "<table><tr><th>A<th>B<tr><td><i class='fa fa-check'></i><td><svg><title>No</title></svg></table>",
            "| A | B |\n| --- | --- |\n| ✓ | No |",
        ),
    ],
)
def test_meaning_survives(html, markdown):
    assert shown(html) == markdown


@pytest.mark.parametrize(
    ("html", "cause"),
    [
        ("<title>Just a moment...</title><p>Wait.</p><script src=/a.js></script>", "a bot challenge,"),
        ("<p>One second.</p><script>window._cf_chl_opt = {}</script>", r"challenge \(Cloudflare"),
        ("<p>One second.</p><script src=/_fs-ch-1T/a.js></script>", r"challenge \(Fastly"),
        ("<h1>Please verify that you are human</h1>", "a bot challenge,"),
        ("<div id=root>Loading…</div><script src=/a.js></script>", "shell"),
        ("<meta name=description content='The best app'><div id=root></div><script src=/a.js></script>", "shell"),
        ("<noscript>You need to enable JavaScript to run this app.</noscript><script src=/a.js></script>", "shell"),
    ],
)
def test_a_page_that_is_not_the_page_is_an_error(html, cause):
    with pytest.raises(PageError, match=cause):
        read(html)


@pytest.mark.parametrize(
    "html",
    [
        f"{PROSE}<script src=/_fs-ch-1T/a.js></script>",
        f"<h1>Verify you are human</h1>{PROSE}",
        "<p>KEPT: look for <code>anubis_challenge</code>.</p><script src=/a.js></script>",
        "<div id=app></div><p>The sorter is short of words.</p><script src=/a.js></script>",
    ],
)
def test_a_real_page_is_not_taken_for_a_challenge_or_a_shell(html):
    assert read(html).text


def test_a_shell_gives_what_it_carries():
    data = json.dumps({"props": {"post": {"html": "<p>The belt stops.</p>"}}})
    assert read(f"<div id=app></div><script type=application/json>{data}</script>").text == "The belt stops."
    excerpt = ("The belt stops. " * 20).strip()
    text = read(f"<meta name=description content='{excerpt}'><div id=app></div><script src=/a.js></script>").text
    assert text.startswith(f"{excerpt}\n\n[This is only the page's own summary.")


@pytest.mark.parametrize(
    "html",
    ["<div>" * 1001, "<div>" * 200_000, "<template>" + "<div>" * 200_000, "<p>a</p>" * 10_000 + "<ul><li>" * 100_000],
    ids=["just", "far", "in a template", "late"],
)
def test_nesting_past_the_limit_is_refused_before_much_is_parsed(html, monkeypatch):
    parse = tree.LexborHTMLParser

    def parse_a_little(part, **options):
        assert part.count("<") < 30_000
        return parse(part, **options)

    monkeypatch.setattr(tree, "LexborHTMLParser", parse_a_little)
    with pytest.raises(PageError, match="more than 1,000 levels"):
        read(f"{html}text")


def test_nesting_within_the_limit_and_markup_in_a_script_are_read():
    assert read("<div>" * 990 + "text").text == "text"
    assert read(f"<script>'{'<div>' * 12_001}'</script>{PROSE}").text == read(PROSE).text


@pytest.mark.parametrize(
    ("label", "codec", "text"),
    [
        ("GB2312", "gb18030", "瞭說𠀀"),
        ("x-gbk", "gbk", "瞭說"),
        ("Shift_JIS", "cp932", "①髙"),
        ("Windows-31J", "cp932", "①髙"),
        ("euc-kr", "cp949", "똠방"),
        ("big5", "big5hkscs", "嘅"),
        ("iso-8859-1", "cp1252", "“€”"),
        ("us-ascii", "cp1252", "é"),
        ("windows-874", "cp874", "ไทย"),
    ],
)
def test_a_charset_label_means_what_browsers_take_it_to_mean_wherever_it_stands(label, codec, text):
    assert read(text.encode(codec), charset=label).text == text
    assert read(text.encode(codec), "text/plain", charset=label).text == text
    for declaration in (
        f"<meta charset='{label}'>",
        f"<META HTTP-EQUIV=Content-Type CONTENT='text/html; charset={label}'>",
        f"<?xml version='1.0' encoding='{label}'?>",
    ):
        assert read(f"{declaration}<p>{text}".encode(codec)).text == text


def test_an_unknown_label_is_passed_over_if_the_document_names_its_own():
    assert read("<meta charset=gb2312>瞭".encode("gbk"), charset="none").text == "瞭"
    assert read("é".encode("utf-16"), "text/plain", charset="utf8mb4").text == "é"
    with pytest.raises(PageError, match="unknown charset, none"):
        read("<meta charset=nor-this>é", charset="none")


def test_a_byte_order_mark_outranks_a_label_and_a_comment_is_none():
    assert read("é".encode("utf-8-sig"), charset="iso-8859-1").text == "é"
    assert read("<!-- <meta charset=gbk> --><meta charset=utf-16>é").text == "é"


@pytest.mark.parametrize(
    ("content", "rest", "target"),
    [
        ("0; url=/new", "Redirecting...", "https://a.test/new"),
        ("0;URL='new'", "", "https://a.test/docs/new"),
        ("0.5, new", PROSE * 2, "https://a.test/docs/new"),
        ("5; url=/new", "Moved", "https://a.test/new"),
        ("5; url=/new", PROSE * 2, ""),
        ("300; url=/new", "Scores", ""),
        ("0", "Scores", ""),
    ],
)
def test_a_prompt_refresh_is_a_redirect(content, rest, target):
    assert read(f'<meta http-equiv=Refresh content="{content}">{rest}').refresh == target


def test_a_markdown_page_gets_a_title_and_whole_links_but_its_code_is_left_alone():
    page = read("---\ndate: 2026-01-02\n---\n# Belts\n[a](b) `c[0](d)`\n```\ne[0](f)\n```", "text/markdown")
    assert (page.title, page.date) == ("Belts", "2026-01-02")
    assert page.text.endswith("[a](https://a.test/docs/b) `c[0](d)`\n```\ne[0](f)\n```")


def test_any_tag_soup_gives_text_or_a_reason():
    tags = ["div", "span", "p", "pre", "code", "table", "tr", "td", "th", "li", "a", "math", "noscript", "summary"]
    tags += ["button", "h1", "main", "header", "form", "time", "body"]
    names = ["", "", "hidden", "class", "class=line", "class=gutter", "class='nav toc'", "href=#", "href='http://['"]
    roles = ["role=tab", "role=tabpanel", "role=dialog", "role=note aria-label=Accepted", "aria-hidden=true"]
    parts = [f"<{tag} {name}>" for tag in tags for name in names + roles] + [f"</{tag}>" for tag in tags] * 4
    parts += ["1", "\n", "The belt stops here. "] * 60
    chance, pages = random.Random(1), []
    for _ in range(500):
        with suppress(PageError):
            pages.append(read("".join(chance.choices(parts, k=40))))
    assert sum("The belt stops here." in page.text for page in pages) > 400
