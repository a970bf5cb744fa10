from datetime import UTC, datetime, timedelta

from cryptography.x509 import DNSName
from mitmproxy.certs import CertStore

from websearch.proxy.patches.certstore import forget_invalid


def test_a_hosts_certificate_is_made_anew_only_when_the_clock_has_left_its_validity(tmp_path):
    store = CertStore.from_store(tmp_path, "mitmproxy", 2048)
    for days, is_kept in ((0, True), (30, True), (-40, False), (400, False)):
        before = store.get_cert("a.test", [DNSName("a.test")])
        forget_invalid(store, datetime.now(UTC) + timedelta(days))
        assert (store.get_cert("a.test", [DNSName("a.test")]) is before) == is_kept
