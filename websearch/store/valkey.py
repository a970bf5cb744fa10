"""The database that a team's proxies share."""

import secrets
from collections.abc import Mapping, Sequence
from typing import Any

import valkey

from websearch.common.redaction import Redactor
from websearch.config.store_url import ValkeyAddress
from websearch.store.clock import uptime
from websearch.store.database import PATIENCE_SECONDS, ROW_BYTES, TRIMMED_TO, VERSION, Database, Row, StoreError

PREFIX = f"websearch:{VERSION}:"

# Scripts run whole or not at all, so the sizes stay true however many proxies write, and whenever one is killed.
_LEDGER = f"""
local totals = '{PREFIX}totals'
local function drop(shelf, key)
    redis.call('UNLINK', '{PREFIX}value:' .. shelf .. ':' .. key)
    redis.call('HINCRBY', totals, shelf, 0 - (redis.call('HGET', '{PREFIX}sizes:' .. shelf, key) or 0))
    redis.call('HDEL', '{PREFIX}sizes:' .. shelf, key)
    redis.call('ZREM', '{PREFIX}expiry:' .. shelf, key)
end
local function forget(shelf)
    redis.call('HDEL', totals, shelf)
    redis.call('UNLINK', '{PREFIX}sizes:' .. shelf, '{PREFIX}expiry:' .. shelf)
end
"""
_WRITE = f"""{_LEDGER}
local now = tonumber(ARGV[1])
for i = 2, #ARGV, 4 do
    local shelf, key, expires, value = ARGV[i], ARGV[i + 1], ARGV[i + 2], ARGV[i + 3]
    local milliseconds = math.max(1, math.ceil((expires - now) * 1000))
    redis.call('SET', '{PREFIX}value:' .. shelf .. ':' .. key, value, 'PX', milliseconds)
    local former = redis.call('HGET', '{PREFIX}sizes:' .. shelf, key) or 0
    redis.call('ZADD', '{PREFIX}expiry:' .. shelf, expires, key)
    redis.call('HSET', '{PREFIX}sizes:' .. shelf, key, #value + {ROW_BYTES})
    redis.call('HINCRBY', totals, shelf, #value + {ROW_BYTES} - former)
end
"""
# A value that the server still has outlives one proxy's wrong clock, since its time to live is the server's to keep.
_TIDY = f"""{_LEDGER}
local now, limit, more = tonumber(ARGV[1]), tonumber(ARGV[2]), 0
for _, shelf in ipairs(redis.call('HKEYS', totals)) do
    local dropped = 0
    for _, key in ipairs(redis.call('ZRANGEBYSCORE', '{PREFIX}expiry:' .. shelf, '-inf', now, 'LIMIT', 0, 1000)) do
        if redis.call('PTTL', '{PREFIX}value:' .. shelf .. ':' .. key) < 0 then
            drop(shelf, key)
            dropped = dropped + 1
        end
    end
    if dropped == 1000 then more = 1 end
end
if more == 1 then return more end
local room = limit
while true do
    local sizes, used, most, largest = redis.call('HGETALL', totals), 0, 0, nil
    for i = 1, #sizes, 2 do
        local size = tonumber(sizes[i + 1])
        used = used + size
        if size > most then most, largest = size, sizes[i] end
    end
    if used <= room then return 0 end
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
_ERASED = f"{PREFIX}erased"
_IDLE_SECONDS = 5  # A connection that has been idle for longer may have been dropped in silence.


class Valkey(Database):
    def __init__(self, address: ValkeyAddress) -> None:
        self.name = str(address)
        self._redactor = Redactor([address.password])
        self._last_answer: float | None = None  # On the connection that is open.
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
        values = self._send("MGET", *(f"{PREFIX}value:{shelf}:{key}" for key in keys)) if keys else []
        return {key: value for key, value in zip(keys, values, strict=True) if value}

    def write(self, rows: Sequence[Row], now: float) -> None:
        fields = [field for row in rows for field in (row.shelf, row.key, row.expires, row.sealed())]
        self._send("EVAL", _WRITE, 0, now, *fields)

    def tidy(self, now: float, max_bytes: int) -> bool:
        return bool(self._send("EVAL", _TIDY, 0, now, max_bytes))

    def keys(self, shelf: str) -> list[str]:
        return [key.decode(errors="replace") for key in self._send("ZRANGE", f"{PREFIX}expiry:{shelf}", 0, -1)]

    def clear(self, spared: Sequence[str]) -> None:
        self._send("EVAL", _CLEAR, 0, *spared)

    def erase(self) -> None:
        self.clear(spared=[])
        cursor = None
        while cursor != 0:  # A server that evicts keys may have lost the index of some values.
            cursor, names = self._send("SCAN", cursor or 0, "MATCH", f"{PREFIX}value:*", "COUNT", 1000)
            if names:
                self._send("UNLINK", *names)
        self._send("SET", _ERASED, secrets.token_hex(8))

    def last_erasure(self) -> bytes:
        return self._send("GET", _ERASED) or b""

    def close(self) -> None:
        self._client.close()

    def _send(self, *command: object) -> Any:
        """Send a command, and once more on a new connection if the old one has died. Every command may be repeated."""
        is_reused = self._last_answer is not None and uptime() - self._last_answer < _IDLE_SECONDS
        self._last_answer = None
        if not is_reused:
            self._client.connection_pool.disconnect()
        try:
            answer = self._client.execute_command(*command)
        except valkey.AuthenticationError:
            raise StoreError("it wants another user name or password than store.url gives") from None
        except (valkey.ValkeyError, OSError, ValueError) as error:  # The last is for a server of another kind.
            if is_reused and isinstance(error, valkey.ConnectionError | valkey.TimeoutError):
                return self._send(*command)
            raise StoreError(self._redactor.error(str(error)).rstrip(".")) from None
        self._last_answer = uptime()
        return answer
