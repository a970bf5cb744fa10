"""Hosted providers, each with the rules that it enforces and the habits that it shows.

    script = provider.script(Reply(search("zig")), Reply("Zig is at 0.14."), profile=PROFILES["kimi"])

They follow the providers' documentation, recorded traffic and users' reports; docs/development.md has the list.
Each also refuses what `strict` refuses. A dialect that a provider does not speak stands for a gateway before it.
"""

from tests.support.profiles import habits, rules
from tests.support.profiles.service import Profile

_MISTRAL = (
    rules.ids_are_nine_letters_or_digits,
    rules.calls_and_results_match,
    rules.the_last_message_is_a_users_or_a_tools,
    rules.no_user_message_follows_a_tools,
)
_CLAUDE = (rules.an_assistant_message_follows_a_system_entry, rules.thinking_is_in_order)

PROFILES = {
    "z.ai": Profile("glm-4.7", mishaps=(None, 429, 529, "network_error"), one_at_a_time=True),
    "zen": Profile("big-pickle", mishaps=(None, "network_error")),
    "deepseek": Profile(
        "deepseek-v4-pro",
        (
            rules.calls_come_with_their_reasoning,
            rules.every_assistant_message_has_reasoning_content,
            rules.no_tool_is_forced,
            rules.content_parts_are_text,
            rules.input_passes_moderation,
        ),
        sign=habits.signed_with_an_id,
    ),
    "kimi": Profile(
        "kimi-k2.6",
        (rules.calls_come_with_their_reasoning, rules.no_assistant_message_is_empty, rules.input_passes_moderation),
        call_id=habits.counted_id,
        sign=habits.unsigned,
    ),
    "minimax": Profile(
        "MiniMax-M2.7",
        (rules.arguments_are_json, rules.calls_and_results_match, rules.functions_have_parameters),
        sign=habits.signed,
        refusal=(400, "2013"),
    ),
    "groq-gpt-oss": Profile(
        "openai/gpt-oss-120b",
        (rules.message_fields_are_known_or_reasoning,),
        sign=habits.unsigned,
        touch=habits.reasons_on_a_channel,
    ),
    "groq-llama": Profile("llama-3.3-70b-versatile", (rules.message_fields_are_known,)),
    "mistral": Profile("mistral-large-latest", _MISTRAL, call_id=habits.short_id),
    "mistral-template": Profile(
        "devstral",
        (*_MISTRAL, rules.users_alternate_with_assistants_without_calls),
        call_id=habits.short_id,
        refusal=(500, "server_error"),
    ),
    "gemini": Profile("gemini-3-pro", (rules.each_steps_first_call_is_signed,), touch=habits.signs_the_first_call),
    "gemini-on-openrouter": Profile(
        "google/gemini-3-pro",
        (rules.each_steps_first_call_is_signed,),
        touch=habits.signs_the_first_call_in_details,
        dialects=("chat",),
    ),
    "claude": Profile(
        "anthropic/claude-sonnet-4.5",
        (*_CLAUDE, rules.thinking_is_as_signed, rules.the_last_calls_come_with_their_thinking),
        sign=habits.signed,
        touch=habits.reasons_in_details,
    ),
    "claude-newest": Profile(
        "anthropic/claude-fable-5.1",
        (*_CLAUDE, rules.thinking_follows_what_it_was_signed_after),
        sign=habits.signed_with_all_before,
        touch=habits.reasons_in_details,
    ),
}
CELLS = [(name, dialect) for name, profile in PROFILES.items() for dialect in profile.dialects]
