import httpx
import pytest

from websearch.clients import discover
from websearch.clients.hosts import WatchedHosts, provider_hosts
from websearch.common.outbound import Route
from websearch.config import Config


def test_watched_hosts(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", "https://api.anthropic.com")
    monkeypatch.setenv("OPENAI_BASE_URL", "https://Router.test:4000/v1")
    hosts = WatchedHosts.of(
        Config(extra_hosts=("*.mine.test",), skip_hosts=("no.mine.test",)), provider_hosts(discover(None))
    )
    watched = [("API.z.ai.", 443), ("a.mine.test", 8443), ("router.test", 4000)]
    others = [("api.z.ai.evil.test", 443), ("no.mine.test", 443), ("router.test", 443), ("api.anthropic.com", 443)]
    assert [each for each in watched + others if hosts.watches(*each)] == watched


@pytest.mark.parametrize(
    ("route", "variable", "url", "proxy"),
    [
        (Route(), "proxy.test:3128", "https://a.test", "http://proxy.test:3128"),
        (Route(), "proxy.test:3128", "https://localhost", None),
        (Route(), "proxy.test:3128", "https://inside.test", None),
        (Route(listening=(("127.0.0.1", 8080),)), "http://localhost:8080", "https://a.test", None),
        (Route(listening=(("127.0.0.1", 8080),)), "http://127.0.0.2:8080", "https://a.test", "http://127.0.0.2:8080"),
        (Route(upstream="http://up.test:1"), "proxy.test:3128", "https://a.test", "http://up.test:1"),
        (Route(upstream="http://up.test:1", direct="lan.test"), "", "https://x.lan.test", None),
    ],
)
def test_the_way_out(route, variable, url, proxy, monkeypatch):
    monkeypatch.setenv("https_proxy", variable)
    monkeypatch.setenv("no_proxy", "inside.test")
    assert route.proxy_for(httpx.URL(url)) == proxy


def test_the_known_hosts_give_way_to_a_list_of_ones_own():
    known = ["api.together.xyz", "api.kimi.ai", "token-plan-ams.xiaomimimo.com", "api.mistral.ai", "aihubmix.com"]
    hosts = [*known, "api.x.ai", "api.githubcopilot.com", "ai-gateway.vercel.sh"]
    assert [host for host in hosts if WatchedHosts.of(Config()).watches(host, 443)] == known
    assert [host for host in hosts if WatchedHosts.of(Config(hosts=("api.x.ai",))).watches(host, 443)] == ["api.x.ai"]
