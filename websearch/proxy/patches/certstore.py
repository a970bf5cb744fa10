"""Forgets the certificates that mitmproxy made for hosts, once the clock says that they are not valid.

mitmproxy keeps each for good. Clients would refuse one that has expired, or that was made while the clock was ahead.
"""

from datetime import datetime

from mitmproxy.certs import CertStore


def forget_invalid(store: CertStore, now: datetime) -> None:
    """The queue holds only the certificates that mitmproxy made, so those that the user supplied stay."""
    for entry in [each for each in store.expire_queue if not each.cert.notbefore <= now <= each.cert.notafter]:
        store.expire_queue.remove(entry)
        store.certs = {name: kept for name, kept in store.certs.items() if kept is not entry}
