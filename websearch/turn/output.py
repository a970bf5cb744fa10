"""What a turn sends to its client: the provider's events, and between them results and notes of the proxy's own."""

from collections.abc import Callable
from dataclasses import replace

from websearch.conversation import blocks
from websearch.conversation.rendering import as_block, as_hosted
from websearch.dialects.parts import HostedCall
from websearch.leaks import open_fence
from websearch.tools.result import ToolResult
from websearch.turn.reply import Reply
from websearch.turn.request import ModelRequest


class ClientOutput:
    def __init__(self, request: ModelRequest) -> None:
        self.writer = request.dialect.writer(request.model)
        self.send: Callable[[bytes], None] = lambda _: None
        self.has_begun = False
        self._request = request
        self._shown = ""  # The model's text since ours.

    def emit(self, data: bytes) -> None:
        self.has_begun = self.has_begun or bool(data)
        self.send(data)

    def note_shown(self, reply: Reply) -> None:
        if reply.has_content:
            self._shown += "".join(text for part, text in reply.shown if part.kind == "text")

    def say(self, text: str) -> None:
        """Write text of our own, set apart from the model's, and outside any code block that it left open."""
        shown, self._shown = self._shown, ""
        if shown:
            fence = open_fence(shown) if self._request.dialect.joins_text else ""
            text = f"\n{fence}\n\n{text}" if fence else f"\n\n{text}"
        self.emit(self.writer.text(f"{text}\n\n"))

    async def splice(self, tool_result: ToolResult, read_by_model: bool) -> None:
        """Write the block that stands for a result, and save the result for the requests that bring it back."""
        request, dialect = self._request, self._request.dialect
        if tool_result.call.kind in request.hosted and dialect.has_hosted_blocks:
            call = as_hosted(tool_result)
            self.emit(self.writer.hosted(call))
            if not dialect.hosted_blocks_carry_results:
                await request.history.keep(call, tool_result)
                return
            await request.history.keep(replace(call, sources=()), tool_result)  # The client keeps the links.
            if not (read_by_model or call.sources or call.text):  # No hosted block can hold this.
                await self._splice_text(tool_result, read_by_model)
        elif not (read_by_model and request.wants_json):  # A block would spoil the JSON.
            await self._splice_text(tool_result, read_by_model)

    async def _splice_text(self, tool_result: ToolResult, read_by_model: bool) -> None:
        text = as_block(tool_result, read_by_model)
        self.say(text)
        for block in blocks.split(text):
            if isinstance(block, blocks.Block):
                await self._request.history.keep(HostedCall(block.id, block.kind, block.target), tool_result)
