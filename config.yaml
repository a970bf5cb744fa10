# Every setting, at its default. Delete what you do not change.
# Edits take effect without a restart. The reference is docs/configuration.md.

# Where searches go. With no search provider on, public engines answer.
websearch:
  # The provider to ask first. null: a weighted split, stable per conversation.
  default: null
  providers:
    # On when its url is set. It also takes params and headers.
    searxng:
      type: searxng
      url: "{env:SEARXNG_URL}"
    # Off until `enabled: true` or one of opencode's flags turns them on.
    exa: {}
    parallel: {}
    # brave: {type: brave}      # reads BRAVE_API_KEY
    # tavily: {type: tavily}    # reads TAVILY_API_KEY
    # serper: {type: serper}    # reads SERPER_API_KEY; likewise kagi, jina and ollama
    # api:                      # any search API that answers in JSON
    #   type: json
    #   url: https://search.example.com/v1/search
    #   args: {q: "{query}", n: "{numResults}"}
    #   results: data.items
    #   fields: {title: name, url: link, snippet: summary}
    # mine:                     # any MCP server with a search tool
    #   url: https://search.example.com/mcp
    #   tool: search
    #   headers: {Authorization: "Bearer {env:MY_KEY}"}
    #   args: {q: "{query}", n: "{numResults}"}

search:
  timeout: 8            # seconds for a whole search, with failover and page reading
  results: 8            # unless the model asks for another number
  read_pages: 5         # top pages read for passages; 0 returns snippets only
  max_chars: 16000      # what one search gives the model; half of it with keywords
  cache_seconds: 600    # 0 turns the cache off
  blocked_domains: []   # never listed or fetched, nor are their subdomains
  embedded_fallback: false  # ask public engines when every provider has failed

fetch:
  enabled: true         # whether the model may fetch pages
  urls: seen            # seen: only URLs that appeared in the conversation; any
  timeout: 15           # seconds for one page
  max_bytes: 10000000   # how much of a page is downloaded
  max_chars: 50000      # what one fetch gives the model
  allow_hosts: []       # hosts and networks that may be private, such as 198.18.0.0/15
  user_agent: null      # null: mitmproxy-websearch and its version
  github_token: null    # such as "{env:GITHUB_TOKEN}"; it goes to GitHub's API alone
  rewrites:             # read one URL in place of another; each * carries over in turn
    # "gitlab.com/*/-/blob/*": "gitlab.com/*/-/raw/*"

store:
  url: null             # null: SQLite in your state folder; memory; or valkey://HOST:PORT
  max_megabytes: 200    # caches, kept results and the history together
  max_days: 30          # how long results and the history are kept

intercept:
  # Tools that the proxy runs although the client declared them, by exact name.
  # A known CLI always runs its own.
  declared:
    chat: [WebSearch, WebFetch]
    anthropic: []
    responses: []
  native_hosts: []      # model providers whose own search is preferred
  offer: null           # add a web_search tool to requests that have none; null: as the CLI needs
  max_rounds: 5         # rounds of searching in one turn; 0 shows the results and stops
  on_empty: error       # an empty reply becomes: error; text (a visible message); pass
  stall_timeout: 540    # seconds of silence from the model provider that end a turn

# Addresses and networks that may use the proxy besides you, such as 172.17.0.0/16.
allow_clients: []

# Hosts are globs with an optional port: "*.example.com", localhost:8000.
extra_hosts: []         # watched as well as hosts
skip_hosts: []          # never watched

# The hosts that are decrypted and watched are the known providers', the hosts of
# ANTHROPIC_BASE_URL and OPENAI_BASE_URL, and any that takes model calls over plain
# HTTP. Setting this replaces the known ones, and later releases' additions with them.
# hosts: [api.z.ai, openrouter.ai]
