"""One `ddgs` search, run as a script: JSON in on standard input, JSON out on standard output."""

import importlib
import json
import sys

ENGINE_SECONDS = 3  # The library asks engines a few at a time, so one stalled engine must not use up the deadline.


def main() -> None:
    request = json.load(sys.stdin)
    try:
        client = importlib.import_module("ddgs").DDGS(
            proxy=request["proxy"], timeout=ENGINE_SECONDS, verify=request["verify"]
        )
        reply = {"results": client.text(request["query"], max_results=request["count"])}
    except Exception as error:
        reply = {"error": str(error) or type(error).__name__}
    json.dump(reply, sys.stdout)


if __name__ == "__main__":
    main()
