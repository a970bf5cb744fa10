"""Claude Code."""

import os
from pathlib import Path

from websearch.clients.base import Client, Daemon, KnownFailure
from websearch.clients.discovery import ClientSettings, folder, upwards
from websearch.clients.rules import OwnTool, positive, url_and_prompt
from websearch.common import jsons
from websearch.common.jsons import Json

_URL_VARIABLES = ("ANTHROPIC_BASE_URL",)
_MANAGED = (Path("/etc/claude-code"), Path("/Library/Application Support/ClaudeCode"))
_PREFLIGHT = KnownFailure(
    words=b"Unable to verify if domain ",
    pattern=rb"[\w.-]*\w is safe to fetch",
    cure="Claude Code cannot reach api.anthropic.com, which it asks before each fetch. To skip that check, put "
    '"skipWebFetchPreflight": true in ~/.claude/settings.json',
    probe="https://api.anthropic.com/api/web/domain_info?domain=example.com",
)


def _home() -> Path:
    return folder("CLAUDE_CONFIG_DIR", "~/.claude")


def _read_settings(found: ClientSettings) -> None:
    given = found.option("--settings")[-1:]
    # In a subfolder it also reads the repository's files.
    projects = [each for at, each in enumerate(upwards()) if at == 0 or os.path.exists(each / ".git")]
    files = found.files(
        folder("CLAUDE_CONFIG_DIR", "~") / ".claude.json",
        _home() / "settings.json",
        *(each / ".claude" / name for each in projects for name in ("settings.json", "settings.local.json")),
        *(Path(each) for each in given if not each.lstrip().startswith("{")),
        *(each / "managed-settings.json" for each in _MANAGED),
    )
    inline = [(found.parse(each, ".json", "--settings"), "--settings") for each in given if each.lstrip()[:1] == "{"]
    for settings, source in (*files, *inline):
        found.variables(jsons.obj(settings.get("env")), _URL_VARIABLES, source, wins=True)
        if settings.get("skipWebFetchPreflight") is True:
            found.applied_cures.add(_PREFLIGHT.cure)
        found.sandboxed |= jsons.dig(settings, "sandbox", "enabled") is True


def _session(body: Json) -> str:
    user = jsons.text_at(body, "metadata", "user_id")
    return jsons.text_at(jsons.loads(user), "session_id") or user.partition("_session_")[2]


def _search_arguments(query: str, given: Json) -> Json:
    """Return the query with at most one list of domains, since the tool refuses a call that has both."""
    for key in ("allowed_domains", "blocked_domains"):
        domains = jsons.strings(given.get(key))
        if domains:
            return {"query": query, key: list(domains)}
    return {"query": query}


def _fetch_arguments(url: str, given: Json) -> Json:
    return url_and_prompt(url, given) | positive(given, "offset")


CLAUDE_CODE = Client(
    title="Claude Code",
    programs=("claude", "claude-code"),
    user_agent="claude-cli",
    prompt_lines=(
        "x-anthropic-billing-header: cc_version=",
        "You are Claude Code, Anthropic's official CLI",
        "You are a Claude agent, built on Anthropic's Claude Agent SDK",
        "This is Claude Code, an AI-powered CLI tool",  # As claudish rewrites it.
    ),
    own_tools=(OwnTool("search", "WebSearch", _search_arguments), OwnTool("fetch", "WebFetch", _fetch_arguments)),
    expects_tools=lambda _: ("search", "fetch"),
    ca_variables=("NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE"),
    base_url_variables=_URL_VARIABLES,
    certificate_variables=("CLAUDE_CODE_CLIENT_CERT", "CLAUDE_CODE_CLIENT_KEY", "CLAUDE_CODE_CLIENT_KEY_PASSPHRASE"),
    read_settings=_read_settings,
    management_commands=(
        *("auth", "config", "doctor", "install", "logs", "mcp", "plugin", "plugins", "setup-token"),
        *("stop", "update", "upgrade"),
    ),
    tool_loader="ToolSearch",
    side_request_tools=("WebSearch",),
    daemon=Daemon(
        "Claude Code's daemon for background sessions",
        lambda: [_home() / "daemon.lock"],
        stop="claude daemon stop --any",
        unless=("-p", "--print"),
    ),
    session_headers=("x-claude-code-session-id",),
    session_in_body=_session,
    housekeeping=(
        "Web page content:\n---",  # It has a fetched page summarised.
        "You are naming a coding session",
        "CRITICAL: Respond with TEXT ONLY",
        "Your task is to create a detailed summary of",
    ),
    known_failures=(_PREFLIGHT,),
)
