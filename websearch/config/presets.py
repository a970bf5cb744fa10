"""The types of search provider, each as an entry that holds its defaults. Most are a `json` entry filled in."""

from websearch.config import countries
from websearch.config.entries import ApiEntry, Entry, Fields, JsonEntry, Limits, McpEntry, Terms

MCP, JSON = McpEntry(type="mcp"), JsonEntry(type="json")
SEARXNG = ApiEntry(type="searxng", label="SearXNG")

PRESETS = (
    JsonEntry(
        type="brave",
        label="Brave",
        url="https://api.search.brave.com/res/v1/web/search",
        method="get",
        headers={"X-Subscription-Token": "{env:BRAVE_API_KEY}"},
        params={"text_decorations": False},
        args={"q": "{query}", "count": "{numResults}", "freshness": "{recency}", "country": "{country}"},
        terms=Terms(recency={"day": "pd", "week": "pw", "month": "pm", "year": "py"}),
        limits=Limits(results=20, query_chars=400, query_words=50),
        results="web.results?",
        fields=Fields(snippet=("description", "extra_snippets"), date=("page_age",)),
        escaped=True,
    ),
    JsonEntry(
        type="tavily",
        label="Tavily",
        url="https://api.tavily.com/search",
        headers={"Authorization": "Bearer {env:TAVILY_API_KEY}"},
        args={
            "query": "{query}",
            "max_results": "{numResults}",
            "include_domains": "{domains}",
            "time_range": "{recency}",
            "country": "{country}",
        },
        terms=Terms(country=countries.NAMES),
        limits=Limits(results=20, query_chars=400),
        fields=Fields(snippet=("content",), date=("published_date",), text=("raw_content",)),
        answer="answer",
    ),
    JsonEntry(
        type="serper",
        label="Serper",
        url="https://google.serper.dev/search",
        headers={"X-API-KEY": "{env:SERPER_API_KEY}"},
        args={"q": "{query}", "num": "{numResults}", "tbs": "{recency}", "gl": "{countryLower}"},
        terms=Terms(recency={"day": "qdr:d", "week": "qdr:w", "month": "qdr:m", "year": "qdr:y"}),
        limits=Limits(results=10),  # The free plan refuses more for a query with operators.
        results="organic",
        fields=Fields(url=("link",)),
    ),
    JsonEntry(
        type="kagi",
        label="Kagi",
        url="https://kagi.com/api/v1/search",
        headers={"Authorization": "Bearer {env:KAGI_API_KEY}"},
        args={
            "query": "{query}",
            "limit": "{numResults}",
            "lens": {"sites_included": "{domains}"},
            "filters": {"after": "{since}", "region": "{country}"},
        },
        results="data.search?",
        fields=Fields(date=("time",)),
        escaped=True,
    ),
    JsonEntry(
        type="jina",
        label="Jina",
        url="https://s.jina.ai/",
        # By default it reads every result's page, which takes longer than a search may.
        headers={"Authorization": "Bearer {env:JINA_API_KEY}", "X-Respond-With": "no-content"},
        args={"q": "{query}", "num": "{numResults}", "gl": "{countryLower}"},
        limits=Limits(results=20),
        results="data",
        fields=Fields(snippet=("description",), text=("content",)),
    ),
    JsonEntry(
        type="ollama",
        label="Ollama",
        url="https://ollama.com/api/web_search",
        headers={"Authorization": "Bearer {env:OLLAMA_API_KEY}"},
        args={"query": "{query}", "max_results": "{numResults}"},
        limits=Limits(results=10),
        fields=Fields(snippet=("content",)),
    ),
)


ENTRY_TYPES: dict[str, Entry] = {entry.type: entry for entry in (MCP, SEARXNG, JSON, *PRESETS)}
