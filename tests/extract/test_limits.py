"""A limit gives a part of a document, and its time and size follow its own."""

import itertools
import json
import random
import re
import time

import pytest

from tests.extract.test_download import ARTICLE, COMPRESSORS, pdf, read
from websearch.extract import html as html_reader
from websearch.extract import pdf as pdf_reader
from websearch.extract.html import parts
from websearch.extract.model import PageError

ANSWER = "The quokka limit is 42."


def lines(size):
    chance = random.Random(size)
    return "".join(f"Line {chance.getrandbits(32)} é\n" for _ in range(size // 15))


def test_an_article_before_a_huge_script_is_read():
    page = read(f"{ARTICLE}<script>{json.dumps(list(range(9000)))}</script>", max_bytes=5000)
    assert page.text == read(ARTICLE).text
    assert page.notice == "The page is larger than 5,000 bytes (fetch.max_bytes), so its end is missing."


def test_a_page_whose_text_is_all_past_the_limit_is_too_large():
    with pytest.raises(PageError, match="larger than 5,000 bytes"):
        read(f"<script>{json.dumps(list(range(9000)))}</script>{ARTICLE}", max_bytes=5000)


@pytest.mark.parametrize("name", COMPRESSORS)
@pytest.mark.parametrize("text", [lines(11_000), lines(200_000), "The same line.\n" * 800], ids=["just", "far", "dull"])
def test_compressed_text_gives_what_fits(name, text):
    page = read(COMPRESSORS[name](text.encode()), "text/plain", 10_000, compression=name)
    assert text.startswith(page.text) and len(page.text.encode()) > 9990 and "fetch.max_bytes" in page.notice


def test_a_cut_through_a_character_or_compressed_data_leaves_no_trace():
    assert read("é" * 100, "text/plain", 101).text == "é" * 50
    text = lines(100_000)
    page = read(COMPRESSORS["gzip"](text.encode())[:9000], "text/plain", compression="gzip", cut_by="time")
    assert text.startswith(page.text) and len(page.text) > 9000 and "too slow" in page.notice


def test_a_pdf_that_is_too_large_gives_its_first_pages():
    document = pdf(*(f"text {number} " * 20 for number in range(1, 41)))
    page = read(document, "application/pdf", len(document) // 2)
    assert page.text.startswith("## Page 1\n\ntext 1 ") and "## Page 10\n\ntext 10 " in page.text
    assert "fetch.max_bytes" in page.notice and "text 40" not in page.text


def test_a_pdf_whose_fonts_are_past_the_cut_is_read_only_if_its_codes_are_letters():
    def without_fonts(text):
        document = pdf(*[text] * 10)
        return re.sub(rb"/F <<.*?>>", lambda font: b"/F 99 0 R".ljust(len(font[0])), document, flags=re.DOTALL)

    assert "Plain words" in read(without_fonts("Plain words"), "application/pdf", cut_by="size").text
    with pytest.raises(PageError, match="larger than"):
        read(without_fonts(r"\001\002\003 \004"), "application/pdf", cut_by="size")


def test_of_a_long_pdf_a_search_reads_the_pages_with_its_words(monkeypatch):
    monkeypatch.setattr(pdf_reader, "MAX_PAGES", 4)
    page = read(pdf(*["Other limits."] * 17, ANSWER, "The end."), "application/pdf", query="quokka limit")
    assert re.findall(r"## Page (\d+)", page.text) == ["1", "2", "3", "18"] and page.text.endswith(ANSWER)
    assert page.notice.startswith("Only 4 of 19 pages") and page.is_abridged


@pytest.fixture
def short_parts(monkeypatch):
    monkeypatch.setattr(html_reader, "LONG_PAGE_TAGS", 100)
    monkeypatch.setattr(parts, "PART_CHARS", 500)


def manual(form, last=ANSWER):
    opening, entry = form
    entries = [entry.format(f"Some limit of part {number} applies.") for number in range(300)]
    entries.insert(270, entry.format(last))
    return f"<title>Manual</title><script>quokka('<h2>')</script>{opening}{''.join(entries)}"


FORMS = {
    "sections": ("<main>", "<section><h2>Part</h2><p>{}</p></section>"),
    "table": ("<table><tr><th>Name<th>Meaning", "<tr><td>name<td>{}"),
    "listing": ("<pre>", "<b>{}</b>\n"),
    "breaks": ("", "{}<br>"),
}


@pytest.mark.usefixtures("short_parts")
@pytest.mark.parametrize("form", FORMS)
def test_with_no_time_a_search_gets_the_start_and_the_part_with_its_words(form):
    page = read(manual(FORMS[form]), seconds=0, query="quokka limits")
    assert ANSWER in page.text and "part 0 " in page.text and "part 200 " not in page.text and "[…]" in page.text
    assert all(line.count("applies") <= 1 for line in page.text.split("\n")), "entries have run together"
    assert (page.title, page.is_abridged) == ("Manual", True) and "where the query's words are" in page.notice


@pytest.mark.usefixtures("short_parts")
def test_words_without_spaces_find_their_part_and_its_anchors_hold():
    page = read(manual(FORMS["sections"], "<b id=here>连接池的上限是四十二。</b>"), seconds=0, query="连接池上限")
    assert page.text[page.anchors["here"] :].startswith("连接池的上限")


@pytest.mark.usefixtures("short_parts")
def test_with_no_time_a_fetch_gets_the_start_and_with_time_the_whole():
    whole, start = (read(manual(FORMS["sections"]), seconds=seconds) for seconds in (60, 0))
    assert (whole.notice, whole.text.count("## Part")) == ("", 301)
    assert whole.text.startswith(start.text) and re.fullmatch(r"There was .* only the first \d+% .*", start.notice)


@pytest.mark.usefixtures("short_parts")
def test_a_page_that_turns_out_slower_than_its_sample_still_gives_a_part(monkeypatch):
    seconds = itertools.count(step=20)
    monkeypatch.setattr(parts.PartialReading, "seconds_for_all", lambda _: 0)
    monkeypatch.setattr(time, "monotonic", lambda: next(seconds))
    page = read(manual(FORMS["sections"]), seconds=50, query="quokka")
    assert ANSWER in page.text and page.is_abridged


@pytest.mark.usefixtures("short_parts")
def test_a_search_reads_of_a_very_long_page_its_ends_and_where_its_words_are(monkeypatch):
    monkeypatch.setattr(parts, "SEARCHED_CHARS", 7000)
    page = read(manual(FORMS["sections"]), query="quokka")
    assert all(words in page.text for words in (ANSWER, "part 0 ", "part 299 ")) and "part 200 " not in page.text
    assert page.is_abridged and not read(manual(FORMS["sections"])).is_abridged


def test_deep_nesting_is_refused_also_when_only_parts_would_be_read():
    with pytest.raises(PageError, match="1,000 levels"):
        read("<div>" * 600_000, seconds=0, query="quokka")


@pytest.mark.parametrize(
    ("head", "header"),
    [
        ("<tr><th colspan=100>Title", "| Title | | |"),
        ("<tr><th colspan='99999%'>Title", "| Title | | |"),
        ("<tr><th>A<th colspan=100>B", "| A | B | |"),
        ("<tr><th rowspan=2>A<th colspan=50>B<tr><th>C<th colspan=70>D", "| A | B | |"),
    ],
)
def test_a_wide_cell_adds_no_columns(head, header):
    rows = read(f"<table>{head}" + "<tr><td>a<td>b<td>c" * 500).text.split("\n")
    assert (" ".join(rows[0].split()), rows[-500:]) == (header, ["| a | b | c |"] * 500)


@pytest.mark.parametrize(
    "table",
    [
        "<tr>" + "<th>h" * 300 + "<tr><td>a<td>b" * 300,
        "<tr>" + "<th rowspan=999>h" * 300 + "<tr><td>a<td>b" * 300,
        "<tr><th>" + "word " * 3000 + "<th>h" + "<tr><td><pre>a\nb</pre><td>" + "b" * 40 + "<tr><td>a<td>b" * 30,
    ],
    ids=["one long row", "tall cells", "a long header"],
)
def test_a_table_is_not_padded_beyond_its_own_size(table):
    text = read(f"<table>{table}</table>").text
    assert len(text) < 1.5 * len(table) and text.count("b") >= table.count("<td>b")


def test_a_long_numbered_list_keeps_counting():
    text = read("<ol start=5>" + f"<li>{'word ' * 20}" * 1500).text
    assert re.findall(r"(?m)^(\d+)\. ", text) == [str(number) for number in range(5, 1505)]


def test_options_are_parsed_without_the_events_that_make_each_look_at_all_others():
    select = "<select><button><selectedcontent></selectedcontent></button><option selected>a</select>"
    assert html_reader.parse(select).css_first("selectedcontent").text() == ""
    assert read(f"{ARTICLE}<select>{'<option>Zone' * 20_000}</select><datalist><option>a").text == read(ARTICLE).text
