"""`websearch searxng`: a SearXNG of the user's own, in a container."""

import os
import secrets
import shutil
import subprocess

from websearch.cli.output import tell
from websearch.common.paths import state_folder
from websearch.common.text import one_line
from websearch.config.resolution import own_searxng_file
from websearch.launcher.errors import CommandError

_NAME = "websearch-searxng"
_IMAGE = "docker.io/searxng/searxng:latest"
_SETTINGS = "use_default_settings: true\nserver:\n  limiter: false\nsearch:\n  formats: [html, json]\n"


def searxng(port: int, chosen: str | None, stop: bool) -> int:
    address_file = own_searxng_file(os.environ)
    if stop:
        address_file.unlink(missing_ok=True)
    engine = _engine(chosen)
    if not stop:
        _update_image(engine)  # First, so that one which is running serves meanwhile.
    subprocess.run([engine, "rm", "--force", _NAME], capture_output=True)
    address_file.unlink(missing_ok=True)
    if stop:
        print("SearXNG is stopped, and no longer used.")
        return 0

    settings = state_folder("searxng") / "settings.yml"
    if not settings.exists():  # The user may have chosen engines in it.
        settings.write_text(_SETTINGS)
    settings.chmod(0o644)  # The container runs as another user.
    command = [engine, "run", "--detach", "--name", _NAME, "--restart", "unless-stopped"]
    command += ["--publish", f"127.0.0.1:{port}:8080", "--env", "SEARXNG_SECRET", "--env", "FORCE_OWNERSHIP=false"]
    command += ["--volume", f"{settings}:/etc/searxng/settings.yml:ro,z", _IMAGE]
    secret = {"SEARXNG_SECRET": secrets.token_hex(32)}
    if subprocess.run(command, env=os.environ | secret, stdout=subprocess.DEVNULL).returncode:
        raise CommandError(f"{engine} could not start SearXNG. If port {port} is taken, choose another with --port")

    url = f"http://127.0.0.1:{port}"
    address_file.parent.mkdir(parents=True, exist_ok=True)
    address_file.write_text(f"{url}\n")
    print(f"SearXNG is starting at {url}, with the settings in {settings}. To stop it: websearch searxng --stop")
    if os.getenv("SEARXNG_URL", url).rstrip("/") not in (url, ""):
        print(f"SEARXNG_URL names another. Unset it, or: export SEARXNG_URL={url}")
    else:
        print("Proxies that start from now on use it.")
    return 0


def _update_image(engine: str) -> None:
    """Pull the image, which `run` does only if it is missing. Engines change, and an old SearXNG finds ever less."""
    if subprocess.run([engine, "pull", _IMAGE]).returncode:
        tell("the SearXNG image could not be updated, so the one on this machine is used, if there is one")


def _engine(chosen: str | None) -> str:
    if chosen and not shutil.which(chosen):
        raise CommandError(f"the container engine {chosen} is not installed")
    installed = list(filter(shutil.which, [chosen] if chosen else ["docker", "podman"]))
    if not installed:
        raise CommandError("SearXNG needs Docker or Podman, and neither is installed")
    for engine in installed:
        answer = subprocess.run([engine, "info"], capture_output=True, errors="replace")
        if not answer.returncode:
            return engine
    cause = one_line(answer.stderr) or f"`{engine} info` says why"
    stopped = f"{chosen} is not" if chosen else "neither Docker nor Podman is"
    raise CommandError(f"{stopped} running for this user: {cause}")
