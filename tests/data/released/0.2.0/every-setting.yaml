websearch:
  default: home
  providers:
    home:
      type: searxng
      label: Home
      url: "{env:SEARXNG_URL}"
      params: {language: no, engines: [brave, mojeek]}
      headers: {X-Token: "{env:MY_KEY}"}
      weight: 3
    exa: {enabled: true}
    parallel: {enabled: false, weight: not yet}
    brave: {type: brave, params: {country: de}}
    tavily:
    mine:
      url: https://search.example.com/mcp
      tool: search
      headers: {Authorization: "Bearer {env:MY_KEY}"}
      args: {q: "{query}", n: "{numResults}"}
    api:
      type: json
      url: https://search.example.com/v1/search
      method: get
      args: {q: "{query}", n: "{numResults}", when: "{recency}"}
      terms: {recency: {day: d}}
      results: data.items
      fields: {title: name, url: link, snippet: summary}
      limits: {results: 10}
search:
  timeout: 9
  results: 7
  read_pages: 3
  max_chars: 9000
  cache_seconds: 60
  blocked_domains: [example.org/ads]
  embedded_fallback: false
fetch:
  enabled: no
  urls: any
  timeout: 20
  max_bytes: 5000000
  max_chars: 30000
  allow_hosts: [wiki.lan, "localhost:3000", 198.18.0.0/15]
  user_agent: my-agent/1
  github_token: "{env:MY_KEY}"
  rewrites:
    "gitlab.com/*/-/blob/*": "gitlab.com/*/-/raw/*"
store:
  url: memory
  max_megabytes: 50
  max_days: 7
intercept:
  declared:
    chat: []
    anthropic: [WebSearch]
    responses: web_search
  native_hosts: [api.deepseek.com]
  offer: true
  max_rounds: 2
  on_empty: text
  stall_timeout: 100
allow_clients: [172.17.0.0/16]
extra_hosts: ["*.example.com", "https://llm.example.net:8443/v1"]
skip_hosts: api.groq.com
hosts: [api.z.ai]
