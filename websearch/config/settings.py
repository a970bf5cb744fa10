"""Every setting, with its default. `config.yaml` explains them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

KNOWN_HOSTS = (
    "api.z.ai",
    "open.bigmodel.cn",
    "openrouter.ai",
    "api.deepseek.com",
    "api.moonshot.ai",
    "api.moonshot.cn",
    "api.kimi.com",
    "api.minimax.io",
    "api.minimaxi.com",
    "dashscope.aliyuncs.com",
    "dashscope-intl.aliyuncs.com",
    "coding.dashscope.aliyuncs.com",
    "coding-intl.dashscope.aliyuncs.com",
    "api.groq.com",
    "api.together.ai",
    "api.fireworks.ai",
    "ollama.com",
    "opencode.ai",
    "api.siliconflow.com",
    "api.xiaomimimo.com",
    "llm.chutes.ai",
    "integrate.api.nvidia.com",
    "router.huggingface.co",
    "generativelanguage.googleapis.com",
    "mcp.exa.ai",
    "search.parallel.ai",
)


@dataclass(frozen=True)
class Registry:
    default: str | None = None
    providers: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class SearchSettings:
    timeout: float = 8
    results: int = 8
    read_pages: int = 5
    max_chars: int = 16_000
    cache_seconds: float = 600
    blocked_domains: tuple[str, ...] = ()


@dataclass(frozen=True)
class FetchSettings:
    enabled: bool = True
    urls: Literal["seen", "any"] = "seen"
    timeout: float = 15
    max_bytes: int = 10_000_000
    max_chars: int = 50_000
    allow_hosts: tuple[str, ...] = ()


@dataclass(frozen=True)
class DeclaredTools:
    chat: tuple[str, ...] = ("WebSearch", "WebFetch")
    anthropic: tuple[str, ...] = ()
    responses: tuple[str, ...] = ()


@dataclass(frozen=True)
class InterceptSettings:
    declared: DeclaredTools = DeclaredTools()
    native_hosts: tuple[str, ...] = ()
    offer: bool = False
    max_rounds: int = 5
    on_empty: Literal["error", "text", "pass"] = "error"
    stall_timeout: float = 540


@dataclass(frozen=True)
class Config:
    hosts: tuple[str, ...] = KNOWN_HOSTS
    extra_hosts: tuple[str, ...] = ()
    skip_hosts: tuple[str, ...] = ()
    allow_clients: tuple[str, ...] = ()
    websearch: Registry = field(default_factory=Registry)
    search: SearchSettings = SearchSettings()
    fetch: FetchSettings = FetchSettings()
    intercept: InterceptSettings = InterceptSettings()
