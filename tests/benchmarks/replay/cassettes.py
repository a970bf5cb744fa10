"""Exchanges with live providers, as the tests of https://github.com/0xPlaygrounds/rig have recorded them."""

import base64
import re
from dataclasses import dataclass
from urllib.parse import urlencode

import yaml

from tests.support.wire import dialect_of

_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)  # Or a header that looks like a date would become one.
_FRAMING = ("content-length", "transfer-encoding", "content-encoding", "connection", "host")
_WEB_TOOL = re.compile(
    rb'"(?:name|type)": ?"(?:web_?(?:search|fetch)|(?:search|fetch)_?web)|"web_search_options"', re.I
)


@dataclass(frozen=True)
class Exchange:
    name: str  # The file, whose first folder names the provider, and the place in it.
    method: str
    target: str
    request_headers: dict
    request: bytes
    status: int
    headers: dict
    reply: bytes

    @property
    def is_model_turn(self):
        return self.method == "POST" and bool(dialect_of(self.target))

    @property
    def has_web_tool(self):
        return self.is_model_turn and bool(_WEB_TOOL.search(self.request))


def read(folder):
    for path in sorted(folder.rglob("*.yaml")):
        documents = yaml.load_all(path.read_bytes(), _LOADER)
        for number, document in enumerate(documents, 1):
            when, then = document["when"], document["then"]
            query = urlencode([(each["name"], each["value"]) for each in when["query_param"]])
            request = when["method"], f"{when['path']}?{query}".removesuffix("?"), _headers(when), _body(when)
            yield Exchange(
                f"{path.relative_to(folder)}#{number}", *request, int(then["status"]), _headers(then), _body(then)
            )


def _headers(side):
    return {each["name"]: each["value"] for each in side["header"] if each["name"] not in _FRAMING}


def _body(side):
    text = "" if side["body"] == "null" else side["body"]
    return base64.b64decode(text) if side.get("body_encoding") == "base64" else text.encode()
