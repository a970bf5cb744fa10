"""Results that are saved because clients send back less than the model has read. Each API key has its own."""

import logging
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, TypeVar

from websearch.common import jsons
from websearch.common.jsons import Json
from websearch.common.redaction import Credentials, masker
from websearch.common.text import one_line
from websearch.dialects.parts import HostedCall
from websearch.store import LINKS, RESULTS, Shelf, Store, StoreEntry, key_of
from websearch.tools.envelope import stretches

logger = logging.getLogger(__name__)

T = TypeVar("T")

EXPIRED = "These results have expired. Search again if you need them."
OUT_OF_REACH = "The full text of these results could not be loaded for this request. Search again if you need it now."


class StoredTurn(NamedTuple):
    """How to go on from a turn that the provider has stored.

    The client knows the turn by its first reply's id, but the answer is under the last. A conversation has one id.
    """

    last_id: str
    owed: list[Json]  # The answers to the last reply's web calls.


class SavedResults:
    def __init__(self, store: Store, credentials: Credentials, session: Callable[[], str] = str) -> None:
        self.failure = ""  # Why the store could not be asked, if so. Then what it did not give may still be there.
        self._store, self._credentials, self._session = store, credentials, session

    async def save_results(self, call: HostedCall, text: str) -> None:
        """Save a call's results, and for longer the links among its sources."""
        mask = masker(self._credentials, call.target, _opening(text), *_urls_in_envelopes(text))
        key = self._key("results", call.id)
        texts = [
            StoreEntry(RESULTS, key, mask(text)),
            StoreEntry(LINKS, self._by_target(call, call.occurrence), call.id),
        ]
        links = "\n".join(f"{one_line(source.title, 100)} {source.url}".strip() for source in call.sources)
        if links:
            texts.append(StoreEntry(LINKS, key, mask(links)))
        await self._store.put_texts(texts)

    async def results(self, calls: Iterable[HostedCall]) -> dict[HostedCall, str]:
        """Return what was saved for each call, or else a note with its links. It is empty if those are gone too."""
        calls = list(calls)
        ids = {call: call.id for call in calls if call.id} | await self._ids([call for call in calls if not call.id])
        keys = {call: self._key("results", call_id) for call, call_id in ids.items()}
        texts = await self._texts(RESULTS, keys)
        links = await self._texts(LINKS, {call: key for call, key in keys.items() if call not in texts})
        return dict.fromkeys(calls, "") | {call: f"{self.why_missing}\n{text}" for call, text in links.items()} | texts

    @property
    def why_missing(self) -> str:
        """What the model is told of results that the store did not give."""
        return OUT_OF_REACH if self.failure else EXPIRED

    async def _ids(self, calls: list[HostedCall]) -> dict[HostedCall, str]:
        """Find the ids that a client has dropped. Version 0.2.0 saved one id for all calls with the same target."""
        keys = {(call, number): self._by_target(call, number) for call in calls for number in (0, call.occurrence)}
        found = await self._texts(LINKS, keys, fresh=True)
        ids = {call: found.get((call, call.occurrence)) or found.get((call, 0)) for call in calls}
        return {call: call_id for call, call_id in ids.items() if call_id}

    async def save_cuts(self, conversation: str, cuts: Json) -> None:
        """Save which of a conversation's results no longer go up whole."""
        await self._store.put_texts([StoreEntry(RESULTS, self._key("cuts", conversation), jsons.encode(cuts))])

    async def cuts(self, conversation: str) -> Json:
        texts = await self._texts(RESULTS, {conversation: self._key("cuts", conversation)})
        return jsons.parse(texts.get(conversation, "")) or {}

    async def save_turn(self, first_id: str, turn: StoredTurn) -> None:
        text = jsons.encode({"last_id": turn.last_id, "owed": jsons.with_strings(turn.owed, self._masked)})
        await self._store.put_texts([StoreEntry(RESULTS, self._key("turn", first_id), text)])

    async def turn(self, first_id: str, fresh: bool = False) -> StoredTurn | None:
        texts = await self._texts(RESULTS, {first_id: self._key("turn", first_id)} if first_id else {}, fresh)
        fields = jsons.parse(texts.get(first_id, "")) or {}
        last_id = jsons.string(fields.get("last_id"))
        return StoredTurn(last_id, jsons.objects(fields.get("owed"))) if last_id else None

    async def save_links(self, session: str, text: str) -> None:
        """What a conversation's side requests have shown, since those do not carry the conversation."""
        await self._store.put_texts([StoreEntry(LINKS, self._key("shown", session), masker(self._credentials)(text))])

    async def shown_links(self, session: str) -> tuple[str, str]:
        """Return what `save_links` was given, and why the store could not be asked, if it could not."""
        texts = await self._texts(LINKS, {session: self._key("shown", session)}, fresh=True)
        return texts.get(session, ""), self.failure

    async def _texts(self, shelf: Shelf, keys: dict[T, str], fresh: bool = False) -> dict[T, str]:
        if not keys:
            return {}
        texts = await self._store.get_texts(shelf, keys.values(), fresh)
        found = {name: texts[key] for name, key in keys.items() if key in texts}
        if texts.failure and len(found) < len(keys) and not self.failure:
            self.failure = texts.failure
            logger.warning("websearch: a request goes up without what is saved for it. %s", texts.failure)
        return found

    def _masked(self, value: str) -> str:
        return masker(self._credentials, *_urls_in_envelopes(value))(value)

    def _by_target(self, call: HostedCall, occurrence: int) -> str:
        """Return the key for clients that drop ids. A query can be guessed, so it counts in its conversation only."""
        numbered = [str(occurrence)] if occurrence else []
        return self._key("latest", self._session(), call.kind, call.target, *numbered)

    def _key(self, *name: str) -> str:
        return key_of(self._credentials.owner, *name)


def _urls_in_envelopes(text: str) -> Iterator[str]:
    """Yield what each call asked for, and the URL at which its page was found."""
    for stretch in stretches(text):
        if stretch.target:
            yield f"{stretch.target[1:-1]} {_opening(stretch.text)}"


def _opening(text: str) -> str:
    """Where a fetched page's text gives the URL at which it was found."""
    return " ".join(line for line in text.split("\n", 4)[:4] if line.startswith(("http://", "https://")))
