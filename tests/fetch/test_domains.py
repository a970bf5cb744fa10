import pytest

from websearch.fetch.domains import permits


@pytest.mark.parametrize(
    ("entry", "url", "covered"),
    [
        ("example.com", "https://example.com", True),
        ("example.com", "http://Docs.EXAMPLE.com.:8080/a?b", True),
        ("example.com", "https://notexample.com/", False),
        ("example.com", "https://example.com.evil.test/", False),
        ("example.com", "https://example.com@evil.test/", False),
        ("example.com", "https://evil.test/example.com", False),
        ("docs.example.com", "https://example.com/", False),
        (" https://Example.com/ ", "http://a.example.com/b", True),
        ("*.example.com", "https://a.example.com/", True),
        (".example.com", "https://example.com/", True),
        ("site:example.com", "https://example.com/", True),
        ("example.*", "https://www.example.org/", True),
        ("www.example.com", "https://example.com/", True),
        ("www.example.com", "https://docs.example.com/", False),
        ("example.com/blog", "https://example.com/blog", True),
        ("example.com/blog/*", "https://example.com/blog/post", True),
        ("example.com/blog", "https://example.com/blogger", False),
        ("example.com/blog", "https://example.com/a/..//%62log/post", True),
        ("example.com/blog", "https://example.com/blog/../admin", False),
        ("example.com/*/issues", "https://example.com/project/issues/3", True),
        ("bücher.example", "https://xn--bcher-kva.example/", True),
        ("xn--bcher-kva.example", "https://BÜCHER.example/", True),
        ("[::1]", "http://[::1]:8000/", True),
        ("http://[", "https://example.com/", False),
    ],
)
def test_an_entry_covers_the_same_urls_in_both_lists(entry, url, covered):
    assert permits(url, [entry], []) is covered
    assert permits(url, [], [entry]) is not covered


def test_blocked_wins_and_blank_means_no_filter():
    assert not permits("https://a.example.com/", ["example.com"], ["a.example.com"])
    assert permits("https://a.example.com/", [" "], [""])
    assert not permits("http://[", [], ["example.com"])
