"""The database that a team's proxies share."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import valkey

from websearch.common.redaction import Redactor
from websearch.config.store_url import ValkeyAddress
from websearch.store.database import PATIENCE_SECONDS, ROW_BYTES, TRIMMED_TO, VERSION, Database, Row, StoreError

PREFIX = f"websearch:{VERSION}:"

# Scripts run whole or not at all, so the sizes stay true however many proxies write, and whenever one is killed.
_LEDGER = f"""
local totals = '{PREFIX}totals'
local function drop(shelf, key)
    redis.call('HINCRBY', totals, shelf, 0 - (redis.call('HGET', '{PREFIX}sizes:' .. shelf, key) or 0))
    redis.call('HDEL', '{PREFIX}sizes:' .. shelf, key)
    redis.call('ZREM', '{PREFIX}expiry:' .. shelf, key)
    redis.call('UNLINK', '{PREFIX}value:' .. shelf .. ':' .. key)
end
local function forget(shelf)
    redis.call('HDEL', totals, shelf)
    redis.call('UNLINK', '{PREFIX}sizes:' .. shelf, '{PREFIX}expiry:' .. shelf)
end
"""
_WRITE = f"""{_LEDGER}
local now, limit = tonumber(ARGV[1]), tonumber(ARGV[2])
for _, shelf in ipairs(redis.call('HKEYS', totals)) do
    for _, key in ipairs(redis.call('ZRANGEBYSCORE', '{PREFIX}expiry:' .. shelf, '-inf', now, 'LIMIT', 0, 1000)) do
        drop(shelf, key)
    end
end
for i = 3, #ARGV, 4 do
    local shelf, key, expires, value = ARGV[i], ARGV[i + 1], ARGV[i + 2], ARGV[i + 3]
    drop(shelf, key)
    local milliseconds = math.max(1, math.ceil((expires - now) * 1000))
    redis.call('SET', '{PREFIX}value:' .. shelf .. ':' .. key, value, 'PX', milliseconds)
    redis.call('ZADD', '{PREFIX}expiry:' .. shelf, expires, key)
    redis.call('HSET', '{PREFIX}sizes:' .. shelf, key, #value + {ROW_BYTES})
    redis.call('HINCRBY', totals, shelf, #value + {ROW_BYTES})
end
local room = limit
while true do
    local sizes, used, most, largest = redis.call('HGETALL', totals), 0, 0, nil
    for i = 1, #sizes, 2 do
        local size = tonumber(sizes[i + 1])
        used = used + size
        if size > most then most, largest = size, sizes[i] end
    end
    if used <= room then return end
    room = limit * {TRIMMED_TO}
    local oldest = redis.call('ZRANGE', '{PREFIX}expiry:' .. largest, 0, 0)[1]
    if oldest then drop(largest, oldest) else forget(largest) end
end
"""
_CLEAR = f"""{_LEDGER}
local spared = {{}}
for _, shelf in ipairs(ARGV) do spared[shelf] = true end
for _, shelf in ipairs(redis.call('HKEYS', totals)) do
    if not spared[shelf] then
        for _, key in ipairs(redis.call('ZRANGE', '{PREFIX}expiry:' .. shelf, 0, -1)) do
            redis.call('UNLINK', '{PREFIX}value:' .. shelf .. ':' .. key)
        end
        forget(shelf)
    end
end
"""


class Valkey(Database):
    def __init__(self, address: ValkeyAddress) -> None:
        self.name = str(address)
        self._redactor = Redactor([address.password])
        self._client: Any = valkey.Valkey(  # Its annotations mix the blocking client's with the asynchronous one's.
            host=address.host,
            port=address.port,
            db=address.number,
            username=address.user or None,
            password=address.password or None,
            ssl=address.tls,
            ssl_check_hostname=True,
            socket_timeout=PATIENCE_SECONDS,
            socket_connect_timeout=PATIENCE_SECONDS,
            socket_keepalive=True,
        )

    def _read(self, shelf: str, keys: Sequence[str]) -> Mapping[str, bytes]:
        with self._explained():
            values = self._client.mget([f"{PREFIX}value:{shelf}:{key}" for key in keys]) if keys else []
        return {key: value for key, value in zip(keys, values, strict=True) if value}

    def write(self, rows: Sequence[Row], now: float, max_bytes: int) -> None:
        fields = [field for row in rows for field in (row.shelf, row.key, row.expires, row.sealed())]
        with self._explained():
            self._client.eval(_WRITE, 0, now, max_bytes, *fields)

    def keys(self, shelf: str) -> list[str]:
        with self._explained():
            return [key.decode(errors="replace") for key in self._client.zrange(f"{PREFIX}expiry:{shelf}", 0, -1)]

    def clear(self, spared: Sequence[str]) -> None:
        with self._explained():
            self._client.eval(_CLEAR, 0, *spared)

    def close(self) -> None:
        self._client.close()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except valkey.AuthenticationError:
            raise StoreError("it wants another user name or password than store.url gives") from None
        except (valkey.ValkeyError, OSError, ValueError) as error:  # The last is for a server of another kind.
            self._client.connection_pool.disconnect()
            raise StoreError(self._redactor.error(str(error)).rstrip(".")) from None
