"""Results that are saved for clients that send back less than they were given. Each API key has its own."""

from collections.abc import Callable, Iterable
from typing import NamedTuple, TypeVar

from websearch.common import jsons
from websearch.common.jsons import Json
from websearch.common.redaction import Credentials, masker
from websearch.common.text import one_line
from websearch.dialects.parts import HostedCall
from websearch.store import LINKS, RESULTS, Shelf, Store, StoreEntry, key_of
from websearch.tools.envelope import stretches

T = TypeVar("T")

EXPIRED = "These results have expired. Search again if you need them."


class StoredTurn(NamedTuple):
    """The client knows a turn by its first reply's id, but the provider stored the answer under the last."""

    last_id: str
    owed: list[Json]  # The answers to the last reply's web calls.


class SavedResults:
    def __init__(self, store: Store, credentials: Credentials, session: Callable[[], str] = str) -> None:
        self._store, self._credentials, self._session = store, credentials, session

    async def save_results(self, call: HostedCall, text: str) -> None:
        mask = masker(self._credentials, call.target, _opening(text))
        key = self._key("results", call.id)
        texts = [StoreEntry(RESULTS, key, mask(text)), StoreEntry(LINKS, self._latest(call), call.id)]
        if links := "\n".join(f"{one_line(source.title, 100)} {source.url}".strip() for source in call.sources):
            texts.append(StoreEntry(LINKS, key, mask(links)))
        await self._store.put_texts(texts)

    async def results(self, calls: Iterable[HostedCall]) -> dict[HostedCall, str]:
        """For those that have expired, a note with their links. Empty if those are gone too."""
        calls = list(calls)
        ids = await self._texts(LINKS, {call: self._latest(call) for call in calls if not call.id}, fresh=True)
        keys = {call: self._key("results", id) for call in calls if (id := call.id or ids.get(call))}
        texts = await self._texts(RESULTS, keys)
        links = await self._texts(LINKS, {call: key for call, key in keys.items() if call not in texts})
        return dict.fromkeys(calls, "") | {call: f"{EXPIRED}\n{text}" for call, text in links.items()} | texts

    async def save_turn(self, first_id: str, turn: StoredTurn) -> None:
        text = jsons.encode({"last_id": turn.last_id, "owed": jsons.with_strings(turn.owed, self._masked)})
        await self._store.put_texts([StoreEntry(RESULTS, self._key("turn", first_id), text)])

    async def turn(self, first_id: str) -> StoredTurn | None:
        texts = await self._texts(RESULTS, {first_id: self._key("turn", first_id)} if first_id else {})
        fields = jsons.parse(texts.get(first_id, "")) or {}
        last_id = jsons.string(fields.get("last_id"))
        return StoredTurn(last_id, jsons.objects(fields.get("owed"))) if last_id else None

    async def save_links(self, session: str, text: str) -> None:
        """What a conversation's side requests have shown, since those do not carry the conversation."""
        await self._store.put_texts([StoreEntry(LINKS, self._key("shown", session), masker(self._credentials)(text))])

    async def links(self, session: str) -> str:
        return (await self._texts(LINKS, {session: self._key("shown", session)}, fresh=True)).get(session, "")

    async def _texts(self, shelf: Shelf, keys: dict[T, str], fresh: bool = False) -> dict[T, str]:
        texts = await self._store.get_texts(shelf, keys.values(), fresh) if keys else {}
        return {name: texts[key] for name, key in keys.items() if key in texts}

    def _masked(self, value: str) -> str:
        urls = (f"{each.target[1:-1]} {_opening(each.text)}" for each in stretches(value) if each.target)
        return masker(self._credentials, *urls)(value)

    def _latest(self, call: HostedCall) -> str:
        """For clients that drop ids. A query can be guessed, so it counts within its conversation only."""
        return self._key("latest", self._session(), call.kind, call.target)

    def _key(self, *name: str) -> str:
        return key_of(self._credentials.owner, *name)


def _opening(text: str) -> str:
    """Where a fetched page's text gives the URL at which it was found."""
    return " ".join(line for line in text.split("\n", 4)[:4] if line.startswith(("http://", "https://")))
