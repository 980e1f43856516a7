"""A person in Chromium, signed in by a one-time link. Leaving checks that the console showed no error."""

from playwright.sync_api import expect

expect.set_options(timeout=30_000)


class Visitor:
    def __init__(self, browser, site, **options):
        self._context = browser.new_context(permissions=["clipboard-read", "clipboard-write"], **options)
        self.errors = []
        self.page = self._context.new_page()
        self.page.on("console", lambda message: message.type == "error" and self.errors.append(message.text))
        self.page.on("pageerror", lambda error: self.errors.append(str(error)))
        link = site.podfit("login-link").stdout.strip()
        self.origin = link.partition("/login/")[0]
        self.page.goto(link)

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        self._context.close()
        assert failure or self.errors == []

    def go(self, path):
        return self.page.goto(self.origin + path)

    def click(self, name, role="link"):
        self.page.get_by_role(role, name=name).first.click()

    def copied(self, button):
        """What pressing the button puts on the clipboard."""
        self.page.evaluate("navigator.clipboard.writeText('')")
        self.page.evaluate("document.getElementById('toast').replaceChildren()")
        button.click()
        expect(self.page.locator("#toast")).to_have_text("Copied")
        return self.page.evaluate("navigator.clipboard.readText()")

    def sees(self, text, within="main"):
        expect(self.page.locator(within)).to_contain_text(text, use_inner_text=True)
