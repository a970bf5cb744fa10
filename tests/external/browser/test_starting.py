"""The ways to start mitmweb, and to open what was saved."""

import os
import re
import shlex
import shutil
import subprocess

import pytest
from playwright.sync_api import expect

from tests.launcher.test_child import Terminal
from tests.support import DATA, PATIENCE
from tests.support.account import asking
from tests.support.mitmweb import start_mitmweb
from tests.support.sdk import ask
from tests.support.server import eventually, free_port
from tests.support.web import fact, unique
from tests.support.wire import Reply, search

COLUMNS = ["Path", "Status", "Time", "Comment"]


def columns(window):
    return window.page.locator(".flow-table th", has_text=re.compile(r"\w"))


def assert_shows_the_search(window, query):
    expect(columns(window)).to_have_text(COLUMNS)
    expect(window.rows).to_have_count(2)
    expect(window.mark(0)).to_have_text("🔍")
    assert fact(query) in window.read(0, "ANSWER It is 4711.")


def test_under_the_launcher_it_stays_until_the_user_quits(account, provider, visit):
    query = unique()
    command = asking(provider.script(Reply(search(query)), Reply("It is 4711.")).url)
    variables = [f"{name}={value}" for name, value in account.variables.items()]
    account.write("start", shlex.join(["exec", "env", *variables, *account.program, "run", "--web", "--", *command]))
    terminal = Terminal(account.home)
    try:
        terminal.type("sh ~/start\n", then="Ctrl-C")
        window = visit(re.search(r"the command has ended.* stays at (\S+)", terminal.seen)[1])
        assert_shows_the_search(window, query)
        terminal.type("\x03", then="1 turn, 1 search")
        terminal.expect("prompt>")
        terminal.type("echo status $?\n", then="status 0")
        expect(window.page.locator(".connection-indicator.established")).to_have_count(0)
    finally:
        os.close(terminal.keys)
        terminal.shell.wait(PATIENCE)


def test_without_a_terminal_the_printed_command_opens_the_flows(account, provider, visit):
    query = unique()
    command = asking(provider.script(Reply(search(query)), Reply("It is 4711.")).url)
    printed = re.search("To open them: (.+)", account.run("run", "--web", "--", *command).stderr)[1]
    output = account.home / "output"
    with output.open("w") as file:
        opening = [*shlex.split(printed), "--no-web-open-browser", "--web-port", str(free_port())]
        mitmweb = subprocess.Popen(opening, env=account.variables, stdout=file, stderr=file)
    try:
        address = eventually(lambda: re.search(r"at (http\S+token=\S+)\s", output.read_text()), output.read_text)
        assert_shows_the_search(visit(address[1]), query)
    finally:
        mitmweb.kill()
        mitmweb.wait()
    assert "Traceback" not in output.read_text()


def test_a_saved_file_opens_with_the_same_columns_and_views(proxy, provider, window, launch, visit, tmp_path):
    query = unique()
    script = provider.script(Reply(search(query)), Reply("It is 4711."), Reply("No search."))
    ask(proxy, script.url, "responses")
    ask(proxy, script.url, "responses")
    expect(columns(window)).to_have_text(COLUMNS)
    awaited = (fact(query), "FOLLOW-UP of", "NO SEARCH")
    views = [window.read(number, words) for number, words in enumerate(awaited)]
    with start_mitmweb(launch, {}, "-r", shutil.copy(window.save(), tmp_path)) as reader:
        again = visit(reader.status["web"])
        expect(columns(again)).to_have_text(COLUMNS)
        assert [again.read(number, words) for number, words in enumerate(awaited)] == views
        expect(again.rows.locator(".col-comment")).to_have_text(window.rows.locator(".col-comment").all_inner_texts())


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
def test_a_dump_of_an_earlier_release_opens_in_the_users_own_columns(launch, visit, release):
    dump = DATA / "released" / release / "session.flows"
    with start_mitmweb(launch, {}, "-r", dump, "--set=web_columns=path", "--set=web_columns=status") as reader:
        window = visit(reader.status["web"])
        expect(columns(window)).to_have_text(["Path", "Status"])
        window.filter("~marked & !~comment follow-up")
        expect(window.rows.filter(has_not_text=re.compile("🔍|❌"))).to_have_count(0)
        texts = " ".join(window.read(number, "STEP BY STEP") for number in range(window.rows.count()))
    assert all(words in texts for words in ("The limit is 4711.", "Out of order.", "ANSWER It is Amber Heron."))
