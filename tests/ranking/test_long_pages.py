import random
import re

import pytest

from websearch.ranking.long_pages import likeliest_passages
from websearch.ranking.passages import split

PROSE = "The other matter is of no concern here. " * 5


@pytest.mark.parametrize("seed", range(10))
def test_a_part_has_the_headings_offset_and_fences_that_it_has_in_the_whole(seed):
    chance = random.Random(seed)
    code = "```py\n" + "# a comment\n\ncall()\n" * 300 + "{}\n```"
    forms = ["# {}", "## {}", "### {}", *[PROSE + "{}"] * 12, code]
    blocks = [chance.choice(forms).format(f"w{number}") for number in range(300)]
    blocks[chance.randrange(100, 200)] = chance.choice(forms[3:][-2:]).format("quokkas")
    page = "\n\n".join(blocks)
    passages = likeliest_passages(page, "the Quokka", 10_000, keep_links=False)
    (found,) = (passage for passage in passages.values() if "quokkas" in passage.text)
    (whole,) = (passage for passage in split(page) if "quokkas" in passage.text)
    assert found.headings == whole.headings and found.text.count("```") % 2 == 0
    assert "quokkas" in page[found.offset : found.offset + len(found.text) + 20]
    assert sum(len(passage.text) for passage in passages.values()) < 15_000


@pytest.mark.parametrize("between", ["\n\n", "\n", " ", ""])
def test_passages_that_are_not_neighbours_never_have_consecutive_positions(between):
    page = between.join(f"w{number:05}x" for number in range(20_000))
    passages = likeliest_passages(page, "w09000x w15000x", 12_000, keep_links=False)
    numbers = {position: list(map(int, re.findall(r"w(\d{5})x", each.text))) for position, each in passages.items()}
    assert {9000, 15000} <= {number for each in numbers.values() for number in each}
    assert all(numbers[at + 1][0] - numbers[at][-1] <= 2 for at in numbers if at + 1 in numbers)
