"""Searching the web through the configured providers."""

from websearch.search.model import Found, Hit, Query
from websearch.search.reading import render
from websearch.search.searcher import Searcher

__all__ = ["Found", "Hit", "Query", "Searcher", "render"]
