import httpx
import pytest

from websearch.config import ConfigError, fetching, load, resolve


@pytest.fixture
def settings(tmp_path):
    def read(*lines):
        (tmp_path / "config.yaml").write_text("\n".join(["fetch:", "  timeout: 9", *lines]), encoding="utf-8")
        return resolve(load(tmp_path / "config.yaml"), {"HOME": str(tmp_path)}).fetch

    return read


GITLAB = '"gitlab.com/*/-/blob/*": "gitlab.com/*/-/raw/*"'


@pytest.mark.parametrize(
    ("line", "url", "instead"),
    [
        (GITLAB, "https://gitlab.com/a/b/-/blob/v1/c/-/blob/d?x=1", "https://gitlab.com/a/b/-/raw/v1/c/-/blob/d?x=1"),
        (GITLAB, "https://gitlab.com/a/-/tree/b", ""),
        (GITLAB, "https://gitlab.com.example.test/a/-/blob/b", ""),
        (GITLAB, "https://gitlab.com/a?b=/-/blob/c", ""),
        ("https://Docs.test/*: https://docs.test/*.md", "https://docs.test/a/b?c=d", "https://docs.test/a/b.md?c=d"),
        ("https://docs.test/*: https://docs.test/*.md", "http://docs.test/a", ""),
        ("'*.test/a/*': '*.test/b/*?raw=1'", "http://x.y.test/a/c?d", "http://x.y.test/b/c?raw=1&d"),
        ("'*.test/a/*': '*.test/b/*'", "http://other.example/x.test/a/c", ""),
        ("a.test/item?id=*: api.test/*.json", "https://a.test/item?id=5", "https://api.test/5.json"),
        ("wiki.lan:8080/größe/*: wiki.lan:8080/raw/*", "http://wiki.lan:8080/größe/a", "http://wiki.lan:8080/raw/a"),
        ("wiki.lan/*: mirror.lan/*", "http://wiki.lan:8080/a", ""),
        ("a.test/*a*a*a*a*a*a*b: b.test/", "http://a.test/" + "a" * 7000, ""),
    ],
)
def test_what_a_rewrite_makes_of_a_url(settings, line, url, instead):
    (rewrite,) = fetching.rewrites(settings("  rewrites:", f"    {line}").rewrites)
    assert rewrite.applied(httpx.URL(url)) == instead


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("a.test/*:", "the URL to read instead"),
        ("a.test/*: [b.test/*]", "the URL to read instead"),
        ("a.test/*: b.test/*/*", "2 * in a target and 1 in its pattern"),
        ("a.test/(.*): b.test/*", "only * is special"),
        ("a.test/*: b.test/$1", "only * is special"),
        ("a.test/{path}: b.test/{path}", "only * is special"),
        ("a.test/**: b.test/*", "only one *"),
        ("/-/blob/: /-/raw/", "pattern that starts with a host"),
        ("a.test: b.test", "a.test/*"),
        ("a.test/*: file:///*", "target that starts with a host"),
        ("a.test/*: ftp://b.test/*", "target that starts with a host"),
        ("a.test/*: https://me:hunter2@b.test/*", "target that starts with a host"),
    ],
)
def test_a_mistaken_rewrite_names_its_line(settings, line, cause):
    with pytest.raises(ConfigError, match=r"line 5: fetch\.rewrites") as error:
        settings("  rewrites:", f"    {GITLAB}", f"    {line}")
    assert cause in str(error.value) and "hunter2" not in str(error.value)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("github_token: {env:NOT_SET_HERE}", "NOT_SET_HERE, which is not set"),
        ("github_token: Bearer hunter2", "the token alone"),
        ("github_token: $GITHUB_TOKEN", "{env:GITHUB_TOKEN}"),
        ('github_token: "{file:hunter2}"', "no other placeholder"),
        ('user_agent: "a\\r\\nCookie: b"', "one line of ASCII"),
        ("user_agent: Jörg", "one line of ASCII"),
    ],
)
def test_a_mistaken_header_names_its_line_and_quotes_no_token(settings, line, cause):
    with pytest.raises(ConfigError, match=r"line 3: fetch\.") as error:
        settings(f"  {line}")
    assert cause in str(error.value) and "hunter2" not in str(error.value)
