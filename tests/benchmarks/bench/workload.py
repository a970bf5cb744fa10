"""What the client asks and what the model writes."""

import itertools
import json
import re

from tests.support.wire import Call, Reply, Text
from websearch.conversation.blocks import link, write

CODE = """Here is the component, and the queue behind it:

```tsx
export function Rows<T>({ items }: Props<T>): Promise<Array<Row<T>>> {
  for (let i = 0; i < items.length && i <= limit[0]; i++) seen[i] = items[i] << 1;
  return (
    <section className="rows">
      <table><tbody>{items.map((item) => <tr><td><span>{item.name}</span></td></tr>)}</tbody></table>
      <form><input type="search" /><select><option>All</option></select></form>
    </section>
  );
}
```

```cpp
template <typename T> std::vector<std::pair<int, T>> drain(std::queue<T>& queue) {
  while (size < capacity) std::cout << queue.front() << std::endl;
}
```

It stops when `size < capacity` fails, so an empty <table> is never drawn.

"""
_SERVICE = {"type": "service", "tags": ["web", "search"], "limits": {"cpu": 2, "ports": [80, 443]}}
JSON = json.dumps([{"id": n, "name": f"worker-{n}"} | _SERVICE for n in range(400)], indent=2)
_TOKEN = re.compile(r" ?\w+| ?[^\w\s]+|\s+")  # Like a model's tokens: many end in `<`.
_SCHEMA = {"type": "object", "properties": {"content": {"type": "string"}}}


def tokens(count, text=CODE):
    return list(itertools.islice(itertools.cycle(_TOKEN.findall(text)), count))


def code_as_text(dialect, count):
    return Reply(Text(*tokens(count))).stream(dialect)


def json_as_text(dialect, count):
    return Reply(Text(*tokens(count, JSON))).stream(dialect)


def code_in_call(dialect, count):
    """A call to the client's own tool, whose arguments arrive a token at a time."""

    def escaped(text):
        return json.dumps(text)[1:-1]

    pieces = ['{"content": "', *map(escaped, tokens(count)), '"}']
    frames = Reply(Call("write_file", "@#")).stream(dialect)  # Its arguments come as the events "@" and "#".
    first = next(index for index, frame in enumerate(frames) if b'"@"' in frame)
    deltas = [frames[first].replace(b"@", escaped(piece).encode()) for piece in pieces]
    ending = [frame.replace(b"@#", escaped("".join(pieces)).encode()) for frame in frames[first + 2 :]]
    return frames[:first] + deltas + ending


def function(dialect, name):
    if dialect == "anthropic":
        return {"name": name, "input_schema": _SCHEMA}
    declaration = {"name": name, "parameters": _SCHEMA}
    return {"type": "function"} | ({"function": declaration} if dialect == "chat" else declaration)


def _file_read(dialect, number):
    """One step of an agent's history, about 2 kB."""
    call, name, arguments, output = f"call_{number}", "write_file", {"content": "x"}, CODE * 3
    if dialect == "anthropic":
        return [
            {"role": "assistant", "content": [{"type": "tool_use", "id": call, "name": name, "input": arguments}]},
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": call, "content": output}]},
        ]
    called = {"name": name, "arguments": json.dumps(arguments)}
    if dialect == "chat":
        return [
            {"role": "assistant", "tool_calls": [{"id": call, "type": "function", "function": called}]},
            {"role": "tool", "tool_call_id": call, "content": output},
        ]
    return [
        {"type": "function_call", "call_id": call} | called,
        {"type": "function_call_output", "call_id": call, "output": output},
    ]


def searched_history(blocks, size):
    """Turns that each searched and then answered at length, with code on both sides of the results."""
    history, half = [], size // blocks // len(json.dumps(CODE)) // 2
    for number in range(blocks):
        links = (f"{rank}. {link('Notes', f'https://site{rank}.example.test/{number}')}" for rank in range(1, 6))
        block, words = write("search", f"question {number}", "\n".join(links)), f"Step {number}. {CODE * half}"
        history += [
            {"role": "user", "content": "Go on."},
            {"role": "assistant", "content": f"{words}{block}\n\n{words}"},
        ]
    return history


def request(dialect, prompt, *, size=0, tools=None, history=()):
    """A streaming request's body, with about `size` bytes of tool calls after `history`."""
    steps = size // len(json.dumps(_file_read(dialect, 0)))
    history = [*history, *[{"role": "user", "content": "Go on."}] * bool(steps)]
    history += [entry for number in range(steps) for entry in _file_read(dialect, number)]
    body = {
        "model": dialect,
        "stream": True,
        "input" if dialect == "responses" else "messages": [*history, {"role": "user", "content": prompt}],
        "tools": [function(dialect, "write_file")] if tools is None else tools,
    }
    return json.dumps(body | ({"max_tokens": 4096} if dialect == "anthropic" else {})).encode()
