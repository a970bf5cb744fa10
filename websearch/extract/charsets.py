"""Bytes to text, by the charset that a download declares. A label means what the WHATWG Encoding Standard says."""

import codecs
import re

import webencodings

from websearch.common.text import one_line
from websearch.extract.model import PageError

_HEAD_BYTES = 65_536
_XML_DECLARATION = re.compile(rb"""<\?xml\s[^>]*?encoding\s*=\s*["']([^"']*)""")
_IN_CONTENT_TYPE = re.compile(r"""charset\s*=\s*["']?([^\s;"']*)""", re.IGNORECASE)
# The standard reads GBK as its superset. A declaration that could be read as ASCII is not in UTF-16.
_DECODERS = {"gbk": "gb18030"}
_DECODERS_IF_DECLARED_INSIDE = _DECODERS | {"utf-16le": "utf-8", "utf-16be": "utf-8", "x-user-defined": "windows-1252"}


def decode(body: bytes, label: str, is_html: bool) -> str:
    """A byte order mark outranks `label`, which is the header's, and that the document's own.

    An unknown label is passed over, as in browsers. It is an error only if nothing else names a charset.
    """
    outside = webencodings.lookup(label)
    encoding = outside or next(filter(None, map(webencodings.lookup, _declared(body[:_HEAD_BYTES], is_html))), None)
    if label and not (encoding or body.startswith((codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))):
        raise PageError(f"The page is in an unknown charset, {one_line(label, 40)}.", "unsupported_content_type")
    name = encoding.name if encoding else "utf-8"
    decoders = _DECODERS if outside else _DECODERS_IF_DECLARED_INSIDE
    text: str = webencodings.decode(body, decoders.get(name, name))[0]
    return text


def _declared(head: bytes, is_html: bool) -> list[str]:
    labels = []
    if is_html:
        from selectolax.lexbor import LexborHTMLParser

        # With no elements but these, it cannot be nested deeply enough to be slow.
        tags = re.sub(rb"<(?!/?(?:meta|script|style|title|!--))", b" ", head, flags=re.IGNORECASE)
        for meta in LexborHTMLParser(tags).css("meta[charset], meta[http-equiv=content-type i]"):
            labels += [meta.attrs.get("charset") or "", *_IN_CONTENT_TYPE.findall(meta.attrs.get("content") or "")]
    declaration = _XML_DECLARATION.match(head)
    if declaration:
        labels.append(declaration[1].decode("latin-1"))
    return labels
