"""mitmweb's page, in the terms of a person who uses it."""

import os
import re

from playwright.sync_api import expect


class Window:
    def __init__(self, page, address):
        self.page = page
        self.received = []  # All that mitmweb has pushed to the page, shown or not.
        page.on("websocket", lambda socket: socket.on("framereceived", lambda frame: self.received.append(str(frame))))
        page.on("dialog", lambda dialog: dialog.accept())
        self._address = address
        self._load()
        self.rows = page.locator(".flow-table tbody tr:has(.col-path)")
        self.marks = self.rows.locator(".col-path .marker")
        self.detail = page.locator(".flow-detail")
        self.body = self.detail.locator(".contentview pre")

    def _load(self):
        self.page.goto("about:blank")  # The page keeps its filter in the address.
        self.page.goto(self._address)
        expect(self.page.locator(".connection-indicator.established")).to_be_attached()
        self._left_flow_menu = False

    def picture(self, name):
        """Save a screenshot, if a folder for them was named."""
        if os.environ["SCREENSHOTS"]:
            self.page.screenshot(path=f"{os.environ['SCREENSHOTS']}/{name}.png")

    def file_menu(self, item):
        self.page.get_by_text("File", exact=True).click()
        self.page.locator(".dropdown-menu").get_by_text(item).first.click()

    def clear(self):
        """Empty the list of flows, and leave the page as it is when it has just been opened."""
        if self._left_flow_menu:
            self._load()
        self.file_menu("Clear All")
        expect(self.rows).to_have_count(0)
        self.received.clear()

    def save(self):
        with self.page.expect_download() as download:
            self.file_menu("Save")
        return download.value.path()

    def _open_list_menu(self):
        self._left_flow_menu = True
        self.page.get_by_text("Flow List", exact=True).click()

    def filter(self, expression):
        self._open_list_menu()
        self.page.get_by_placeholder("Search").fill(expression)

    def intercept(self, expression):
        self._open_list_menu()
        with self.page.expect_response("**/options"):
            self.page.get_by_placeholder("Intercept").fill(expression)
        self.page.get_by_placeholder("Intercept").blur()

    def edit_comment(self, number, text):
        self.open(number, "Comment")
        editor = self.detail.locator("section span")
        editor.click()
        editor.fill(text)
        editor.press("Enter")
        expect(self.comment(number)).to_have_text(text)

    def press(self, button):
        self.page.locator("header").get_by_role("button", name=button).first.click()

    def comment(self, number):
        return self.rows.nth(number).locator(".col-comment")

    def mark(self, number):
        return self.marks.nth(number)

    def open(self, number, tab="Response"):
        """Returns the part of the tab that shows the body."""
        self.rows.nth(number).locator(".col-path").click(position={"x": 20, "y": 10})  # Buttons may cover its end.
        self.detail.locator("nav").get_by_text(tab, exact=True).click()
        return self.body

    def read(self, number, awaited, tab="Response"):
        """The body's text before any click on "Show more", with each run of blanks as one space."""
        body = self.open(number, tab)
        expect(body).to_contain_text(awaited, use_inner_text=True)
        return re.sub(r"\s+", " ", body.inner_text())
