from tests.real_clients.conftest import account, authority, internet, searxng  # noqa: F401
