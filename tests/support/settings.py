"""Settings as the proxy holds them, without a look at the machine's variables or files."""

import os

from websearch.config import Config, resolve


def resolved(environment=(), **settings):
    return resolve(Config(**settings), {"HOME": os.devnull, **dict(environment)})
