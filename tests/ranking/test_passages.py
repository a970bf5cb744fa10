import random
import re

import pytest

from websearch.ranking.passages import split
from websearch.ranking.question import Question
from websearch.ranking.selection import index_page, pick, pick_in

FILLER = [f"## Part {number}\n\nThe other matter, number {number}, is of no concern here." for number in range(30)]


def best(query, *sections):
    return pick_in("\n\n".join([*FILLER, *sections]), Question(query), 1000, 0)[0].body


def picks_of(pages, query):
    return pick({place: index_page(page, "", Question(query)) for place, page in enumerate(pages)}, 5000, 0)


def test_passages_know_their_headings_and_offsets():
    page = "# A\n\none\n\n## B\n\nsee [two](/x_(y))\n\n```\n# no heading\n\na[0](1)\n```\n\n# C\n\n# D\nthree"
    assert [(passage.headings, passage.text, page[passage.offset :][:3]) for passage in split(page)] == [
        (("A",), "one", "one"),
        (("A", "B"), "see two\n```\n# no heading\n\na[0](1)\n```", "see"),
        (("C",), "C", "# C"),
        (("D",), "three", "thr"),
    ]


def test_each_piece_of_long_code_or_a_long_table_stands_alone():
    code = split("```py\n" + "".join(f"call({number})\n" for number in range(500)) + "```")
    table = split("| a | b |\n| --- | --- |\n" + "| one. two | three |\n" * 200)
    assert len(code) > 2 and len(table) > 2
    assert all(re.fullmatch(r"(```py\n(call\(\d+\)\n)+```\n?)+", passage.text) for passage in code)
    assert all(re.fullmatch(r"(\| a \| b \|\n\| --- \| --- \|(\n\| one. two \| three \|)+\n?)+", p.text) for p in table)


@pytest.mark.parametrize("seed", range(20))
def test_splitting_loses_no_word_and_bounds_each_passage(seed):
    chance = random.Random(seed)
    marks = [" "] * 200 + ["\n", "\n\n", ". ", "。", "\n```\n", "\n- ", "\n| ", "\n# ", "\n## "]
    page = "".join(f"w{number}{chance.choice(marks)}" for number in range(3000))
    passages = split(page)
    kept = " ".join(text for passage in passages for text in (*passage.headings, passage.text))
    assert set(re.findall(r"w\d+", kept)) == set(re.findall(r"w\d+", page))
    assert max(len(passage.text) for passage in passages) < 1700


@pytest.mark.parametrize(
    ("query", "right", "wrong"),
    [
        ("asyncio.TaskGroup", "Use `asyncio.TaskGroup` for this purpose.", "TaskGroup is not in asyncio."),
        ("--force-with-lease", "Pass --force-with-lease to be safe.", "A lease with no force."),
        ("error E0502", "E0502 is a borrow fault.", "E0501 is a fault."),
        ("ERR_REQUIRE_ESM", "It throws ERR_REQUIRE_ESM at once.", "ESM can require ERR."),
        ("closing connections", "Close the connection.", "Open the door."),
        ("如何配置代理服务器", "先配置代理服务器再启动。", "服从理由,代替器务。"),
        ("キャッシュを無効にする", "書込みキャッシュ機能を無効にできます。", "シャツを有効に使う。"),
        ("환경변수를 설정", "환경변수는 여기서 설정한다.", "경로 변환 수정."),
        ("锁", "这里需要加锁。", "这里不需要。"),
    ],
)
def test_the_matching_passage_comes_first(query, right, wrong):
    assert best(query, f"## One\n\n{wrong}", f"## Two\n\n{right}") == right


def test_prose_beats_a_list_of_links():
    assert best("quokka", "## One\n\n[quokka care](/a)", "## Two\n\nA quokka eats leaves.") == "A quokka eats leaves."


def test_a_passage_shows_the_heading_above_its_own():
    assert (
        pick_in("## 2.3.1\n\n### Fixed\n\nA crash.", Question("crash"), 99, 0)[0].text == "### 2.3.1 > Fixed\nA crash."
    )


def test_a_mirror_is_dropped_but_another_version_is_not():
    page = "The quokka limit is 42. " + "It has been so for a long time, and for good reasons. " * 4
    pages = [page, page.replace(". ", ".\n"), page.replace("42", "43")]
    assert [found.page for found in picks_of(pages, "quokka limit")] == [0, 2]


@pytest.mark.parametrize("query", ["", "?!", '"', "NEAR(x", "x* AND -y:^z", "\ud800", "zz " * 5000])
def test_no_query_is_read_as_syntax(query):
    assert picks_of(["Some text.", ""], query) == []
