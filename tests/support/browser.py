"""What the tests do with a browser, whichever it is."""

import contextlib
import json
from pathlib import Path

from tests.support.processes import eventually

WIDTH, HEIGHT = 1280, 900


class Browser:
    """A subclass has `navigate`, `evaluate`, `press`, `resize`, `screenshot`, `requests`, `statuses` and `close`."""

    def open(self, address):
        """A URL, or the path of a file, in a new tab."""
        self.navigate(address.resolve().as_uri() if isinstance(address, Path) else address)

    def text(self):
        """What the page shows; nothing while it is being replaced, or has not run its scripts."""
        with contextlib.suppress(AssertionError):
            return self.evaluate("document.readyState === 'complete' && document.body.innerText") or ""
        return ""

    def shows(self, text):
        return eventually(lambda: text in self.text(), timeout=60)

    def follow(self, label):
        """Click the first link or button with these words."""
        control = f"""[...document.querySelectorAll('a, button')]
            .find(control => control.checkVisibility() && control.innerText.includes({json.dumps(label)}))"""
        eventually(lambda: self.text() and self.evaluate(f"!!{control}"), timeout=60)
        self.evaluate(f"(control => (control.focus(), control.click()))({control})")

    def rows(self, box):
        """The cells of the table in the element with this id."""
        return self.evaluate(
            f"""[...document.getElementById({json.dumps(box)}).querySelectorAll('tbody tr')]
                .map(row => [...row.cells].map(cell => cell.innerText.trim()))"""
        )
