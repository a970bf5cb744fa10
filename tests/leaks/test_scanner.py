import json
import re
import unicodedata

import pytest

from tests.leaks.support import FORMS, UNTAGGED, outcome, scan
from websearch.leaks import HOLD_LIMIT, LeakedCall, Scanner, parse_call, syntax
from websearch.tools.names import kind_of

QUERY = {"query": "zig io"}
TAG = "<searchWeb>zig io</searchWeb>"
INVOKE = '<invoke name="web_search"><parameter name="query">zig io</parameter></invoke>'
READ = '<invoke name="read_file"><parameter name="path">a.py</parameter></invoke>'


def arguments_and_rest(text):
    calls, remaining = outcome(text)
    return [arguments for _, arguments in calls], remaining


def held(text):
    scanner = Scanner()
    scanner.feed(text)
    return text[scanner.settled :]


def in_tags(change):
    return lambda text: re.sub(r"<[^<>]*>|\[[A-Z_]+\]", lambda tag: change(tag[0]), text)


DAMAGE = {
    "none": lambda text: text,
    "no line breaks": lambda text: text.replace("\n", ""),
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "indented": lambda text: text.replace("\n", "\n\n      "),
    "spaces in tags": lambda text: re.sub(r"<(/?)([^<>\]]*)>", r"< \1 \2 >", text),
    "spaces around equals": lambda text: text.replace("=", " = "),
    "other case": in_tags(str.swapcase),
    "ASCII bars": lambda text: text.replace("｜", "|").replace("▁", "_"),
    "wide bars": in_tags(lambda tag: tag.replace("|", "｜").replace("_", "▁").replace("web▁", "web_")),
    "doubled bars": lambda text: text.replace("｜", "｜｜").replace("|", "||"),
    "box bars": lambda text: text.replace("｜", "│").replace("|", "│"),
    "wide brackets": lambda text: text.replace("<", "＜").replace(">", "＞"),
    "zero-width spaces": lambda text: re.sub(r"<(?!\])", "<\u200b", text),
    "single quotes": lambda text: text.replace('"', "'"),
    "curly quotes": lambda text: re.sub(r'"([^"]*)"', r"“\1”", text),
    "bare attributes": lambda text: re.sub(r'(name|tool|key)="([^"]*)"', r"\1=\2", text),
    "other name": lambda text: text.replace("web_search", "WebSearch"),
    "token after": lambda text: text + "<|im_end|>\n<｜end▁of▁sentence｜>",
    "token before": lambda text: "<|assistant|>\n" + text,
    "tokens inside": lambda text: text.replace("\n", "<|pad|>\n"),
    "extra wrapper": lambda text: f"<tool_call>\n{text}\n</tool_call>",
    "extra opener": lambda text: "<tool_call>" + text,
    "extra closer": lambda text: text + "\n</tool_call>",
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_damaged_call_is_found_and_leaves_nothing(damage):
    damaged = {DAMAGE[damage](form) for form in FORMS.values()}
    for markup in sorted(damaged if damage == "none" else damaged - set(FORMS.values())):
        text = f"Before.\n{markup}\nAfter."
        assert arguments_and_rest(re.sub(r"\bQ\b", "zig io", text)) == ([QUERY], "Before.\n\nAfter."), text


@pytest.mark.parametrize("character", "|<>[]")
def test_look_alikes(character):
    form = FORMS["Mistral" if character in "[]" else "DeepSeek V4.1"].replace("｜", "|")
    for alike in syntax.LOOK_ALIKES[character]:
        assert arguments_and_rest(form.replace(character, alike)) == ([{"query": "Q"}], ""), alike


def test_what_unicode_folds_to_a_bar_or_bracket_is_a_look_alike():
    for alike in map(chr, range(0x2000, 0x10000)):
        if (folded := unicodedata.normalize("NFKC", alike)) in tuple("|<>[]"):
            assert syntax.plain(alike) == folded


@pytest.mark.parametrize(
    "markup",
    [
        '<tool_call>{"arguments": {"query": "zig io"}, "name": "web_search"}</tool_call>',
        '<tool_call>{"name": "web_search", "parameters": {"query": "zig io"}}</tool_call>',
        '<tool_call>{"name": "web_search", "arguments": "{\\"query\\": \\"zig io\\"}"}</tool_call>',
        '<tool_call>{"type": "function", "function": {"name": "web_search", "arguments": {"query": "zig io"}}}',
        '<tool_call>{"name": "web_search", "query": "zig io"}</tool_call>',
        '<tool_call>[{"name": "web_search", "arguments": {"query": "zig io"}}]</tool_call>',
        '<tool_call>{name: "web_search", arguments: {query: "zig io",},}</tool_call>',
        '<tool_call>{"name": "web_search", "arguments": {"query": "zig io"}\n</tool_call>',
        '<tool_call>{"name": "web_search", "arguments": {"query": "zig io"}}}</tool_call>',
        '<tool_call>{"name": "web_search", "arguments": {"query": "zig io"}}</tool_ca',
        '<tools>{"name": "web_search", "arguments": {"query": "zig\\u0020io"}}</tools>',
        '<tool_call>web_search(query="zig io")</tool_call>',
        '<tool_call>web_search\n{"query": "zig io"}\n</tool_call>',
        '<tool_call name="web_search">{"query": "zig io"}</tool_call>',
        '<tool_call id="1">web_search<arg_key>query</arg_key><arg_value>zig io</arg_value></tool_call>',
        '<function=web_search>{"query": "zig io"}</function>',
        '<function="web_search"><parameter="query">zig io</parameter></function>',
        "<function=web_search><parameter=query>zig io</function>",
        "<tool_call>web_search<arg_key>query<arg_value>zig io</tool_call>",
        "<tool_call>web_search<arg_key>query</arg_key><arg_value>zig io</arg_value></arg_value>",
        "<tool_use><name>web_search</name><arguments><query>zig io</query></arguments></tool_use>",
        "<invoke><tool_name>web_search</tool_name><parameters><query>zig io</query></parameters></invoke>",
        "<web_search><query><![CDATA[zig io]]></query></web_search>",
        "<searchWeb> zig io </searchWeb>",
        "<searchWeb>\nzig io\n</web_search>",
        '<searchWeb>{"query": "zig io"}</searchWeb>',
        '<｜tool▁call▁begin｜>function<｜tool▁sep｜>web_search\n```json\n{"query": "zig io"}\n```<｜tool▁call▁end｜>',
        '<|channel|>commentary to=functions.web_search<|message|>{"query": "zig io"}',
        '<|channel|>commentary <|constrain|>json to=functions.web_search<|message|>{"query": "zig io"}<|call|>',
        '<|channel|>analysis to=browser.search code<|message|>{"query": "zig io"}<|call|>',
        '<|channel|>commentary to=functions.web_search json{"query": "zig io"}',
        'to=functions.web_search<|channel|>commentary json<|message|>{"query": "zig io"}<|call|>',
        'commentary to=functions.web_search json{"query": "zig io"}',
        '<|tool_call>web_search{query:"zig io"}',
        '<|tool_call>call:web_search{<|"|>query<|"|>: <|"|>zig io<|"|><tool_call|>',
        '[TOOL_CALLS]web_search{"query": "zig io"}',
        '[TOOL_CALLS] web_search [ARGS] {"query": "zig io"}',
        '[TOOL_CALLSweb_search[ARGS{"query": "zig io"}',
        '[TOOL_CALLS]{"name": "web_search", "arguments": "{\\"query\\": \\"zig io\\"}"}',
        '<longcat_tool_call>{"name": "web_search", "arguments": {"query": "zig io"}}</longcat_tool_call>',
        '<|python_tag|>brave_search.call(query="zig io")',
        '<|python_tag|>[web_search(query="zig io")]<|eot_id|>',
        '<｜tool_call_begin｜>function<steptml:invoke name="web_search">'
        '<steptml:parameter name="query">zig io</steptml:invoke>',
        '<|tool_call_start|>[{"name": "web_search", "arguments": {"query": "zig io"}}]<|tool_call_end|>',
        '<|tool_call_start|>[web_search(query="zig io")<|tool_call_end|>',
        '<|tool_call_start|>web_search({"query": "zig io"})',
        '<|tool_call_start|>[web_search(query="""zig io""")]<|tool_call_end|>',
        "<|tool_call>call:web_search{query:zig io}<tool_call|><eos>",
        '<|tool_call>call: web_search{query:<|"|>zig io}<tool_call|>',
        '<|tool_call>call:google:search{query:<|"|>zig io<|"|>',
        '<|start|> assistant to=web_search<|channel|> commentary <|constrain|>  application/json<|message|> {"query": '
        '"zig io"}<|end|>',
        '<|channel|>commentary to=assistant<|channel|>commentary to=web_search<|message|>{"query": "zig io"}',
        '[TOOL_CALLS][{"name": "web_search", "arguments": {"query": "zig io"}}',
        '[TOOL_CALLS]web_search[ARGS]｛"query": "zig io"',
        '[TOOL_REQUEST]{"name": "web_search", "arguments": "zig io"}[END_TOOL_REQUEST]',
        '<function=web_search{"query": "zig io"}</function>',
        '<function=web_search {"query": "zig io"}></function>',
    ],
)
def test_variant_is_found_and_leaves_nothing(markup):
    assert arguments_and_rest(markup) == ([QUERY], "")


@pytest.mark.parametrize(
    "query",
    [
        "a < b > c",
        "Vec<Box<dyn T>> size",
        "x[0] ]<",
        "what </div> closes",
        "`with` in 3.10",
        '"a phrase" it\'s',
        "2024",
    ],
)
def test_query_is_kept_as_written(query):
    for form in FORMS.values():
        markup = form.replace('"Q"', json.dumps(query)).replace("Q", query)
        assert arguments_and_rest(markup) == ([{"query": query}], ""), markup


def test_anything_stands_between_gemmas_quotation_marks():
    query = 'a "b", c:{d}\n\n\\n <tool_call|> `'
    markup = f'<|tool_call>call:web_search{{count:3,query:<|"|>{query}<|"|>,sites:[<|"|>a.test<|"|>]}}<tool_call|>'
    assert arguments_and_rest(markup) == ([{"count": 3, "query": query, "sites": ["a.test"]}], "")


@pytest.mark.parametrize(
    "markup",
    [
        '[TOOL_CALLS]web_search[ARGS]{"query": "a"}[TOOL_CALLS]web_fetch[ARGS]{"url": "b"}',
        '[TOOL_CALLS][{"name": "web_search", "arguments": {"query": "a"}}, {"name": "web_fetch", "url": "b"}]',
        '<|python_tag|>{"name": "web_search", "query": "a"}; {"name": "web_fetch", "parameters": {"url": "b"}}',
        "<|tool_call_start|>[web_search(query='a'),\n web_fetch('b'),]<|tool_call_end|>",
        '<|tool_call>call:web_search{query:<|"|>a<|"|>}<|tool_call>call:web_fetch{url:<|"|>b<|"|>}<|tool_response>',
        '<|channel|>commentary to=web_search<|message|>{"query":"a"}<|call|>'
        '<|start|>assistant<|channel|>analysis to=browser.open code<|message|>{"url":"b"}',
        '{"name": "web_search", "query": "a"}\n{"name": "web_fetch", "arguments": {"url": "b"}}',
        '[{"name": "web_search", "query": "a"}, {"name": "web_fetch", "arguments": {"url": "b"}}]',
        '[web_search(query="a"), web_fetch(url="b")]',
    ],
)
def test_a_search_and_a_fetch(markup):
    assert arguments_and_rest(markup) == ([{"query": "a"}, {"url": "b"}], "")


@pytest.mark.parametrize(
    "markup",
    [
        '<|tool_call>call:web_search{max-hits:5,query:<|"|>a<|"|>,safe:true,lang:en,in:[1.5e1,null]}<tool_call|>',
        "<|tool_call_start|>[web_search('a', max-hits=5, safe=True, lang='en', in=(15.0, None,))]<|tool_call_end|>",
    ],
)
def test_bare_words_and_tuples(markup):
    arguments = {"query": "a", "max-hits": 5, "safe": True, "lang": "en", "in": [15.0, None]}
    assert arguments_and_rest(markup) == ([arguments], "")


def test_other_arguments_get_their_types():
    calls, _ = outcome(
        "<function=web_search><parameter=query>1984</parameter><parameter=count>3</parameter>"
        '<parameter=allowed_domains>["a.test"]</parameter><parameter=lang>en</parameter></function>'
    )
    assert calls == [("web_search", {"query": "1984", "count": 3, "allowed_domains": ["a.test"], "lang": "en"})]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("Let me check ", " and then answer."),
        ("```\ncode\n```\n", ""),
        ("~~~\n```\n~~~\n", ""),
        ("- item\n  ```\n  code\n  ```\n", ""),
        ("> ```\n> never closed\n\n", ""),
        ("Run: ```sh\nls\n```\n", ""),
        ("See `a` and ``b ` c``: ", ""),
        ("Press the ` key.\n", "\n\nThen `x`."),
        ("Press the ` key.\n\n", ""),
        ("An escaped \\` here ", " and `x`"),
        ("I'll look up \"zig\" for the users' 27\" screens of the '90s: ", ""),
        ('An "unclosed quote\n', ""),
        ("1. First\n\n    ", ""),
        ("A paragraph\n    ", ""),
        ("The <tool_call> marker. ", ""),
        ("Use <searchWeb> to search.\n", ""),
        ("<searchWeb> is what I need.\n", ""),
        ("I need an example:\n", ""),
        ("# Plan\n", ""),
        ("GLM writes, for example, <searchWeb>x</searchWeb>, and so will I.\n\n", ""),
        ("<think>", "</think>"),
        ("a[0]", "]"),
        ("x <", "<div>"),
    ],
)
def test_call_among_other_text(before, after):
    assert arguments_and_rest(before + TAG + after) == ([QUERY], before + after)


def test_text_after_an_unclosed_wrapper_stays():
    assert arguments_and_rest(f"<tool_call>{INVOKE}\nThen <b>more</b>.") == ([QUERY], "\nThen <b>more</b>.")


def test_a_query_does_not_open_markdown():
    calls, _ = arguments_and_rest('<function=web_search>{"query": "what \\" and ``` do"}</function> ' + TAG)
    assert calls == [{"query": 'what " and ``` do'}, QUERY]


@pytest.mark.parametrize(
    "around",
    [
        "```\n@\n```",
        "```xml\n\n@",
        "~~~\n@\n~~~",
        "````md\n```\n@\n```\n````",
        "```\n    ```\n@\n```",
        "```\n``` not a closer\n@\n```",
        "1. Like so:\n\n   ```\n   @\n   ```",
        "- ```\n  @\n  ```",
        "> ```\n> @\n> ```",
        "Like so: ```xml\n\n@\n```",
        "```@```",
        "`@`",
        "``a ` @``",
        "`it writes\n@` there",
        "Like so:\n\n    @\n",
        "# Form\n\t@\n",
        "- item\n\n      @\n",
        "> @",
        'It writes "@" to search.',
        "It writes “so: @” to search.",
        "reply = 'Sure. @'",
        'reply = """\nSure.\n@\n"""',
        "<pre>\n@\n</pre>",
        "<code>@</code>",
        "<!-- @ -->",
        "The model emits, for instance, @ to search.",
        "A call looks like this:\n\n@",
        "**Example:**\n@",
    ],
)
def test_example_is_no_call(around):
    line_start = around[: around.index("@")].rpartition("\n")[2]
    margin = "" if line_start.strip(" \t>") else line_start
    for form in (*FORMS.values(), *UNTAGGED):
        text = around.replace("@", form.replace("\n", "\n" + margin))
        assert outcome(text) == ([], text)


@pytest.mark.parametrize(
    "text",
    [
        "Wrap the query in <searchWeb> and </searchWeb> tags.",
        "It starts with <searchWeb>, then the query, then </searchWeb>.",
        "<searchWeb> opens and </searchWeb> closes a search.",
        "GLM emits <searchWeb>...</searchWeb> tags.",
        "<searchWeb></searchWeb>",
        "<rss><channel><start>web_search</start><message>zig</message></channel></rss>",
        "<|channel|>final<|message|>It is 4.<|return|>",
        '<|channel|>commentary to=repo_browser.search<|message|>{"query": "zig"}<|call|>',
        '<|tool_call_start|>[web_search(query="zig"), read_file(path="a")]<|tool_call_end|>',
        "<|tool_call_start|>[web_search(query=question)]<|tool_call_end|>",
        "[tool_calls]\nweb_search = true",
        f"<|channel|>commentary to=container.exec<|message|>echo {TAG}<|call|>",
        '[TOOL_CALLS]web_search[ARGS]{"query": "<your query>"}',
        '[TOOL_CALLS]web_search[ARGS]{"query": "zig", "count": 1',
        "<config>\n<web_search>true</web_search>\n</config>",
        "<WebSearch>{label}</WebSearch>",
        "\\" + TAG,
        f"| GLM | {TAG} |",
        f"// Parses {TAG}",
        f'texts = ["```",\n  "a", "{TAG}"]',
        "<searchWeb>cut off by the token lim",
        "<tool_call>web_search<arg_key>query</arg_key><arg_value>cut o",
        "<tool_call>web_search is how it starts</tool_call>",
        "<tool_call>web_search</tool_call>",
        '<WebSearch query="zig" />',
        "<function web_search at 0x7f>",
        '<tools>{"name": "web_search", "description": "Searches", "parameters": {"type": "object"}}</tools>',
        INVOKE.replace("web_search", "mcp__x__web_search"),
        INVOKE.replace("web_search", "$web_search"),
        FORMS["GLM 4.7"].replace("web_search", "web_search_prime"),
        f"<searchWeb>{'long ' * HOLD_LIMIT}</searchWeb>",
    ],
    ids=lambda text: text[:60],
)
def test_prose_and_fragments_are_no_call(text):
    assert outcome(text) == ([], text)


@pytest.mark.parametrize("padding", ["", "x" * (HOLD_LIMIT + 9)], ids=["short", "long"])
@pytest.mark.parametrize("form", [form for form in FORMS if "web_search" in FORMS[form]])
def test_another_tools_call_stays_with_all_that_it_holds(form, padding):
    content = f"{padding}\n```\n\n```\n{TAG}\n{INVOKE}\n```"
    other = FORMS[form].replace("web_search", "write").replace("query", "content")
    other = other.replace('"Q"', json.dumps(content)).replace("Q", content)
    text = f"{other}\n{TAG}"
    assert scan([text]) == scan(re.findall("x{50}|.", text, re.DOTALL)) == ([("searchWeb", QUERY)], other + "\n")


def test_another_tools_name_may_come_last():
    text = "<tool_call>" + json.dumps({"arguments": {"text": "x" * HOLD_LIMIT + TAG}, "name": "write"}) + "</tool_call>"
    assert outcome(text) == ([], text)


KIMI = "<|tool_call_begin|>functions.%s:0<|tool_call_argument_begin|>" + json.dumps(QUERY) + "<|tool_call_end|>"
JSON_CALL = '{"name": "%s", "arguments": {"query": "zig io"}}'


@pytest.mark.parametrize("order", ["wo", "ow", "wow", "owo", "wwo"])
@pytest.mark.parametrize(
    ("opener", "web", "other", "closer"),
    [
        ("<function_calls>", INVOKE, READ, "</function_calls>"),
        ("<|tool_calls_section_begin|>", KIMI % "web_search", KIMI % "grep", "<|tool_calls_section_end|>"),
        ("", f"<tool_call>{JSON_CALL % 'web_search'}</tool_call>", f"<tool_call>{JSON_CALL % 'grep'}</tool_call>", ""),
        ("", f"<tool_call>{INVOKE}", f"<tool_call>{READ}</tool_call>", ""),
        tuple(part.replace("<", "]<]minimax[>[<") for part in ("<tool_call>", INVOKE, READ, "</tool_call>")),
    ],
)
def test_another_tools_call_keeps_a_shared_wrapper(opener, web, other, closer, order):
    text = opener + "".join({"w": web, "o": other}[letter] for letter in order) + closer
    assert arguments_and_rest(text) == ([QUERY] * order.count("w"), opener + other * order.count("o") + closer)


@pytest.mark.parametrize(("extra", "found"), [(31, 1), (32, 0)])
def test_limit_on_arguments(extra, found):
    calls, _ = outcome(INVOKE.replace("</invoke>", "<a>b</a>" * extra + "</invoke>"))
    assert len(calls) == found


@pytest.mark.parametrize(("depth", "found"), [(31, 1), (32, 0), (5000, 0)])
def test_limit_on_nesting(depth, found):
    calls, _ = outcome(f'<function=web_search>{{"query": "zig", "a": {"[" * depth}{"]" * depth}}}</function>')
    assert len(calls) == found


def test_more_calls_in_a_wrapper_than_can_be_held():
    calls, remaining = arguments_and_rest(f"<function_calls>{INVOKE * 300}</function_calls>")
    assert (calls, remaining) == ([QUERY] * 300, "")


@pytest.mark.parametrize(
    ("text", "tail"),
    [
        ("a <sea", "<sea"),
        ("a <seat", ""),
        ("x[0]", "]"),
        ("```\n<sea", ""),
        ("The <searchWeb> t", ""),
        ("The <tool_call> m", ""),
        ("<tool_call>web_s", "<tool_call>web_s"),
        ("<tool_call>web_search i", ""),
        ('<tool_call>{"name": "write"', ""),
        ('<invoke name="write"><content>text', ""),
        ("<searchWeb>a thought\n\n", ""),
        (TAG + " N", ""),
        ("See [TOOL", "[TOOL"),
        ("See [the", ""),
        ('{\n  "name": "web', '{\n  "name": "web'),
        ('{\n  "name": "webp', ""),
        ('{"id": 1, "title', ""),
        ('{"name": "web_search", "description": "Searches"', ""),
        ('Intro:\n{"name": "web_search", "query": "zig"}\nAnd', ""),
        ("[1", ""),
        ('[web_search(query="zig")]\nThen', ""),
        ("We ", ""),
        ("I", ""),
        ('{"input": "Some', ""),
        ('{"limits": {', ""),
    ],
)
def test_only_what_may_be_a_call_is_held(text, tail):
    assert held(text) == tail


@pytest.mark.parametrize(
    "markup",
    [
        "web_search<arg_key>query</arg_key><arg_value>zig io</arg_value>",
        "web_search\n<arg_key>query</arg_key>\n<arg_value>zig io",
        "<tool_call>web_search<arg_key>query</arg_key><arg_value>zig io</arg_value></tool_call>",
        'web_search{"query": "zig io"}',
        'web_search(query="zig io")',
        'web_search[ARGS]{"query": "zig io"}',
    ],
)
def test_markup_in_a_function_name(markup):
    assert parse_call(markup) == LeakedCall("web_search", QUERY)


@pytest.mark.parametrize("name", ["", "web_search", "grep<arg_key>q</arg_key><arg_value>x</arg_value>", f"grep {TAG}"])
def test_function_name_without_a_web_call(name):
    assert parse_call(name) is None


def test_tags_that_are_tools_are_web_tools():
    assert all(map(kind_of, syntax.names_of(syntax.Role.TOOL)))
