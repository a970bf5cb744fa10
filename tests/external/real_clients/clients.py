"""Each CLI's version, and the provider settings that its user would have. None is about a proxy or a CA."""

import json
import os
import shutil
from dataclasses import dataclass, field

from tests.support.sdk import KEY

PACKAGES = (
    "@anthropic-ai/claude-code@2.1.358",
    "opencode-ai@1.19.5",
    "@openai/codex@0.177.3",
    "@qwen-code/qwen-code@0.24.4",
    "@google/gemini-cli@0.72.0",
    "@earendil-works/pi-coding-agent@1.10.0",
    "@github/copilot@1.0.102",
    "cline@3.0.76",
    "@kilocode/cli@7.7.7",
)
# Each group has a folder of its own, since both versions of opencode install a command named `opencode`.
MORE_PACKAGES = {
    "opencode2": ("@opencode/cli@2.2.5",),
    "router": ("@musistudio/claude-code-router@2.0.0",),
}
HERMES = "0.19.0"  # From PyPI.


@dataclass
class Client:
    command: list  # The prompt goes last.
    variables: dict
    files: dict = field(default_factory=dict)  # Under the home folder.
    first: list = field(default_factory=list)  # A command that writes its settings.

    def set_up(self, account):
        account.variables |= self.variables
        for name, text in self.files.items():
            account.write(name, text)
        if self.first:
            done = account.plainly(*self.first)
            assert done.returncode == 0, done.stdout + done.stderr
        return self


def claude(url):
    return Client(
        ["claude", "--model", "glm-4.7", "--allowedTools", "WebSearch,WebFetch", "-p"],
        {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_AUTH_TOKEN": KEY, "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"},
    )


def _opencode_settings(url):
    provider = {"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": url, "apiKey": KEY}}
    return json.dumps({"model": "mine/glm-4.7", "provider": {"mine": provider | {"models": {"glm-4.7": {}}}}})


def opencode(url):
    return Client(
        ["opencode", "run"],
        {"OPENCODE_DISABLE_MODELS_FETCH": "1", "OPENCODE_DISABLE_AUTOUPDATE": "1"},
        {".config/opencode/opencode.json": _opencode_settings(url)},
    )


def opencode2(url, **settings):
    """Version 2 under the name `opencode`, with the new form of its settings."""
    provider = {
        "package": "aisdk:@ai-sdk/openai-compatible",
        "settings": {"baseURL": url, "apiKey": KEY},
        "models": {"glm-4.7": {}},
    }
    path = os.pathsep.join((os.path.dirname(shutil.which("opencode2")), os.environ["PATH"]))
    settings |= {"model": "mine/glm-4.7", "providers": {"mine": provider}}
    return Client(
        ["opencode", "run"],
        {"OPENCODE_DISABLE_MODELS_FETCH": "1", "OPENCODE_DISABLE_AUTOUPDATE": "1", "PATH": path},
        {".config/opencode/opencode.json": json.dumps(settings)},
    )


def codex(url):
    settings = f"""
        model = "z-ai/glm-4.7"
        model_provider = "mine"

        [model_providers.mine]
        name = "Mine"
        base_url = "{url}"
        env_key = "PROVIDER_KEY"
        wire_api = "responses"
    """
    return Client(["codex", "exec", "--skip-git-repo-check"], {"PROVIDER_KEY": KEY}, {".codex/config.toml": settings})


def qwen(url):
    return Client(
        ["qwen", "--auth-type", "openai", "--allowed-tools", "web_search", "-p"],
        {"OPENAI_BASE_URL": url, "OPENAI_API_KEY": KEY, "OPENAI_MODEL": "glm-4.7"},
        {".qwen/settings.json": json.dumps({"privacy": {"usageStatisticsEnabled": False}})},
    )


def gemini(_):
    settings = {"security": {"auth": {"selectedType": "gemini-api-key"}}, "privacy": {"usageStatisticsEnabled": False}}
    return Client(
        ["gemini", "-m", "gemini-2.5-flash", "-p"],
        {"GEMINI_API_KEY": KEY, "GEMINI_CLI_TRUST_WORKSPACE": "true"},
        {".gemini/settings.json": json.dumps(settings)},
    )


def pi(url):
    provider = {"baseUrl": url, "api": "openai-completions", "apiKey": KEY, "models": [{"id": "glm-4.7"}]}
    return Client(
        ["pi", "--provider", "mine", "--model", "glm-4.7", "-p"],
        {},
        {".pi/agent/models.json": json.dumps({"providers": {"mine": provider}})},
    )


def copilot(url):
    return Client(
        ["copilot", "--allow-all-tools", "-p"],
        {"COPILOT_PROVIDER_BASE_URL": url, "COPILOT_PROVIDER_API_KEY": KEY, "COPILOT_MODEL": "glm-4.7"},
    )


def cline(url):
    return Client(
        ["cline", "--act", "--auto-approve", "true"],
        {},
        first=["cline", "auth", "-p", "openai-compatible", "-k", KEY, "-m", "glm-4.7", "-b", url],
    )


def kilo(url):
    return Client(
        ["kilo", "run", "--auto"],
        {"KILO_DISABLE_MODELS_FETCH": "1", "KILO_DISABLE_AUTOUPDATE": "1"},
        {".config/kilo/kilo.json": _opencode_settings(url)},
    )


def hermes(url):
    model = {"provider": "custom", "default": "glm-4.7", "base_url": url, "api_key": KEY}
    return Client(["hermes", "chat", "-Q", "-q"], {}, {".hermes/config.yaml": json.dumps({"model": model})})
