"""The console of a real `serve`, in a real Chromium that reaches nothing but loopback."""

import contextlib
import functools
import os

import pytest

from support.isolation import CHROMIUM
from support.real_agents import skip_or_fail

_playwright = pytest.importorskip("playwright.sync_api")
Locator, expect = _playwright.Locator, _playwright.expect

_PRESSABLE = ("button", "switch", "link")
expect.set_options(timeout=30_000)  # only keeps a failure from hanging


@contextlib.contextmanager
def chromium():
    if not os.environ[CHROMIUM]:
        skip_or_fail("no chromium is on the PATH", "browser")
    with _playwright.sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=os.environ[CHROMIUM],
            args=["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
            env={"HOME": os.environ["HOME"], "PATH": os.defpath},
        )
        yield browser
        browser.close()


class Console:
    """A signed-in page, which notes whatever no page of ours may ever cause."""

    def __init__(self, browser, world, url, **options):
        self.world, self.url, self.faults = world, url, []
        self.context = browser.new_context(base_url=url, **options)
        self.page = page = self.context.new_page()
        self.is_watching = True
        page.on("pageerror", lambda error: self._note(f"script error: {error}"))
        page.on("dialog", self._on_dialog)
        page.on("console", lambda m: "Content Security" in m.text and self._note(m.text))
        page.on("request", lambda r: r.url.startswith(url) or self._note(f"loaded {r.url}"))
        page.on("response", lambda r: r.status == 500 and self._note(f"500 from {r.url}"))
        self.sign_in()

    def sign_in(self):
        self.page.goto(f"/sign-in?code={self.world.ok('tokens', 'sign-in')['code']}")
        self.base = self.page.url.removesuffix("/")

    @property
    def main(self):
        return self.page.locator("main")

    @property
    def rows(self):
        return self.page.locator(".rows > li")

    def go(self, path):
        self.page.goto(path if "://" in path else self.base + path)
        return self

    def open(self, memory, part=""):
        return self.go(f"/memories/{memory['id']}{part}")

    def press(self, name, within=None):
        """The one button, switch or link with that name, in the row or card with that text."""
        roles = [self.page.get_by_role(role, name=name, exact=True) for role in _PRESSABLE]
        control, scope = functools.reduce(Locator.or_, roles), self.main
        if within:
            scope = scope.locator("li, article, section", has_text=within, has=control).last
        scope.locator(control).click()

    def field(self, name):
        return self.main.locator(f'[name="{name}"]:not([type=hidden])')

    def fill(self, **fields):
        for name, value in fields.items():
            self.field(name).fill(value)

    def sees(self, *texts):
        for text in texts:
            expect(self.main).to_contain_text(text)

    def faults_field(self, name, text):
        """The one error on the page is at that field."""
        expect(self.main.locator(f'[name="{name}"][aria-invalid]')).to_have_accessible_description(
            text
        )
        expect(self.page.get_by_role("alert")).to_have_count(1)

    def lacks(self, text):
        expect(self.main).not_to_contain_text(text)

    def lists(self, *names):
        expect(self.rows.locator(".name")).to_contain_text(list(names))
        expect(self.rows).to_have_count(len(names))

    def _on_dialog(self, dialog):
        if dialog.type != "beforeunload":
            self._note(f"a dialog said {dialog.message}")
        dialog.accept()

    def _note(self, fault):
        if self.is_watching:
            self.faults.append(fault)
