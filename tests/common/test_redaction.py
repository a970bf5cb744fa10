import hashlib

import pytest

from websearch.common.redaction import Credentials, masker, without_credentials


def bearing(key, *more):
    return Credentials([(b"Authorization", f"Bearer {key}".encode()), *more])


@pytest.mark.parametrize("key", ["lmstudio", "lm-studio", "not-needed", "PLACEHOLDER", "sk-no-key-required"])
def test_a_placeholder_is_a_word_in_a_query_and_a_key_in_an_error(key):
    redactor = bearing(key).redactor
    assert (redactor.content(f"{key} tools"), redactor.error(f"bad {key}")) == (f"{key} tools", "bad [redacted]")


@pytest.mark.parametrize("key", ["sk-12345678", "qwhdkzmxnvbtrplgfe", "aBcDeFgHiJ", "correct-horse-battery-staple"])
def test_a_real_key_is_masked_everywhere(key):
    assert bearing(key).redactor.content(f"{key} tools") == "[redacted] tools"


def test_the_owner_follows_the_key_and_nothing_else():
    same = [bearing("a"), bearing("a", (b"Idempotency-Key", b"1")), Credentials([(b"x-api-key", b"a")])]
    others = [bearing("b"), Credentials(), Credentials(path="/v1?key=c")]
    assert len({each.owner for each in same}) == 1
    assert len({each.owner for each in same + others}) == 4


def test_users_of_one_key_are_different_owners_and_a_stored_owner_keeps_its_value():
    owners = [Credentials([(b"x-api-key", b"a")], user=user).owner for user in ("", "ann", "bo")]
    assert len(set(owners)) == 3
    assert owners[0] == hashlib.sha256(b"websearch owner\na").hexdigest()


def test_in_a_body_a_placeholder_is_masked_only_in_an_error_event():
    stream = b'data: {"text":"lmstudio \xff","error":null}\n\ndata: {"error":{"message":"bad %s"}}\n\n'
    assert bearing("lmstudio").redactor.body(stream % b"lmstudio") == stream % b"[redacted]"


def test_a_key_is_found_with_its_slashes_escaped():
    assert bearing("a1/b2/c3/d4").redactor.body(rb'{"text":"a1\/b2\/c3\/d4"}') == b'{"text":"[redacted]"}'


@pytest.mark.parametrize("name", ["keywords", "author", "passage", "tokenizer", "authority"])
def test_a_name_that_only_contains_a_credentials_is_none(name):
    url = f"https://example.test/?{name}=python3.11"
    assert without_credentials(url) == url and masker(Credentials(), url)("Use python3.11.") == "Use python3.11."


@pytest.mark.parametrize("name", ["key", "exaApiKey", "APIKEY", "access_token", "X-Amz-Signature", "auth", "db.pass"])
def test_a_credentials_name(name):
    assert without_credentials(f"/a?b=1&{name}=python3.11&c") == f"/a?b=1&{name}=[redacted]&c"
