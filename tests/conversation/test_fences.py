import random

from websearch.conversation.blocks import still_open
from websearch.leaks import open_fence

LINES = [
    "```",
    "```py",
    "````",
    "~~~",
    "~~~ a",
    "  ```",
    "     ```",
    "```\r",
    "",
    "words",
    "a `b",
    "``",
    '"a',
    "- item",
]
RARE = ["> ```", "> more", "- ```", "say ```", "``` a ```", "\\```", "\t```", "~~~ ```", "<pre>"]


def test_the_shortcut_agrees_with_reading_every_line():
    chance, found = random.Random(1), set()
    for _ in range(3000):
        fence = chance.choice(["", "", "```", "  ~~~", "> ```"])
        text = "\n".join(chance.choices(LINES * 4 + RARE, k=chance.randrange(9)))
        found.add(expected := open_fence(f"{fence}\n{text}"))
        assert still_open(fence, text) == expected, (fence, text)
    assert {"", "```", "````", "  ~~~", "> ```"} <= found
