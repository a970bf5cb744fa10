"""Gemini CLI, and its fork Qwen Code."""

import os
from collections.abc import Sequence
from pathlib import Path

from websearch.clients.base import Client
from websearch.clients.discovery import ClientSettings, FileVariable, folder, is_on, upwards
from websearch.clients.rules import OwnTool, query_only, url_and_prompt
from websearch.common import jsons
from websearch.common.jsons import Json
from websearch.config.resolution import users_variables

_GEMINI_URL_VARIABLES = ("GOOGLE_GEMINI_BASE_URL",)
_QWEN_SWITCH = "ENABLE_WEB_SEARCH"
_MANAGEMENT_COMMANDS = ("auth", "extensions", "hooks", "mcp", "skills", "update")
_QWEN_URL_VARIABLES = ("OPENAI_BASE_URL", "ANTHROPIC_BASE_URL")


def _read_family_settings(
    found: ClientSettings, name: str, home: Path, system: Path, url_variables: Sequence[str]
) -> list[tuple[Json, Path]]:
    """Read what Gemini CLI and its forks have in common, and return the settings files in rising priority.

    `name` is that of the CLI's folder in a project.
    """
    places = [place for each in upwards() for place in (each / name, each)] + [home, folder("HOME", "~")]
    for variables, path in found.files(*(place / ".env" for place in places)):
        found.variables(variables, url_variables, path, wins=False)
    files = list(found.files(*(place / "settings.json" for place in (home, *places[:1], system))))
    for settings, path in files:
        found.variables(jsons.obj(settings.get("env")), url_variables, path, wins=False)
        found.own_proxy(settings.get("proxy"), path)
    for url in found.option("--proxy"):
        found.own_proxy(url, "--proxy")
    return files


def _read_gemini_settings(found: ClientSettings) -> None:
    home = folder("GEMINI_CLI_HOME", "~") / ".gemini"
    _read_family_settings(found, ".gemini", home, Path("/etc/gemini-cli"), _GEMINI_URL_VARIABLES)


GEMINI_CLI = Client(
    title="Gemini CLI",
    programs=("gemini", "gemini-cli"),
    user_agent="geminicli",
    ca_variables=("NODE_EXTRA_CA_CERTS",),
    base_url_variables=_GEMINI_URL_VARIABLES,
    read_settings=_read_gemini_settings,
    management_commands=_MANAGEMENT_COMMANDS,
    side_request_tools=("google_web_search",),
    turn_path=":streamGenerateContent",
)


def _read_qwen_switch(found: ClientSettings, files: Sequence[tuple[Json, Path]]) -> None:
    """Note a search that the user turned off, since the variable that the launcher sets would outrank that."""
    users_own = users_variables(os.environ).get(_QWEN_SWITCH, "")
    variables = [FileVariable(_QWEN_SWITCH, users_own, "the environment"), *found.defaults]
    for name, value, source in variables:
        if name == _QWEN_SWITCH and value.strip():
            if not is_on(value):
                found.deny(["search"], f"Qwen Code's search is turned off by {_QWEN_SWITCH} in {source}.")
            return
    for settings, path in reversed(files):
        enabled = jsons.dig(settings, "tools", "webSearch", "enabled")
        if enabled is False:
            found.deny(["search"], f"Qwen Code's search is turned off by tools.webSearch.enabled in {path}.")
        if enabled is not None:
            return


def _read_qwen_settings(found: ClientSettings) -> None:
    home, system = folder("QWEN_HOME", "~/.qwen"), Path("/etc/qwen-code")
    files = _read_family_settings(found, ".qwen", home, system, _QWEN_URL_VARIABLES)
    _read_qwen_switch(found, files)
    for settings, path in files:
        found.provider_url(jsons.dig(settings, "security", "auth", "baseUrl"), path)
        for entry in jsons.obj(settings.get("modelProviders")).values():
            for model in jsons.objects(entry) or jsons.objects(jsons.dig(entry, "models")):
                found.provider_url(model.get("baseUrl"), path)
    for url in found.option("--openai-base-url"):
        found.provider_url(url, "--openai-base-url")


QWEN_CODE = Client(
    title="Qwen Code",
    programs=("qwen", "qwen-code"),
    user_agent="qwencode",
    prompt_lines=("You are Qwen Code,",),
    own_tools=(OwnTool("search", "web_search", query_only), OwnTool("fetch", "web_fetch", url_and_prompt)),
    expects_tools=lambda _: ("fetch",),
    ca_variables=("NODE_EXTRA_CA_CERTS",),
    base_url_variables=_QWEN_URL_VARIABLES,
    read_settings=_read_qwen_settings,
    switches={
        _QWEN_SWITCH: "true",
        "WEB_SEARCH_MODEL": "any",
        "WEB_SEARCH_API_KEY": "unused",
        "WEB_SEARCH_BASE_URL": "https://dashscope.aliyuncs.com/compatible-mode/v1",
    },
    management_commands=_MANAGEMENT_COMMANDS,
    side_request_tools=("web_search",),
    search_hosts=("dashscope.aliyuncs.com",),
    housekeeping=(
        "You are the component that summarizes",
        "You are now acting as the managed memory extraction subagent",
        "[SUGGESTION MODE:",
    ),
)
