import io
import os
import pty
import re
import sys
import threading
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from moorage.cli import output
from moorage.preview.explain import explainer
from moorage.preview.plan.results import Fate
from moorage.preview.render import page as html_page
from tests.preview.objects import DUPLICATED, binding, cluster
from tests.support.plane import eventually

MARKUP = '<img src=x onerror="document.title=1"> | [a](http://example.com) `b` *c* @d \x1b[31m\n# e'
ODDLY_NAMED = (
    cluster(MARKUP, region=MARKUP, labels={"env": MARKUP}),
    binding(MARKUP),
    binding("picky", clusterAffinity={"labelSelector": {"matchLabels": {"env": "prod"}}}),
)
DRAIN = (
    cluster("a", used=10),
    cluster("b", used=2),
    binding("web", 4, on={"a": 2, "b": 2}),
    binding("big", 8, on={"a": 8}),
    "--drain=a",
)
MAP = """[...document.querySelectorAll('.map tbody tr')]
    .map(row => [...row.cells].map(cell => cell.innerText.replaceAll('\\n', ' ')))"""


@pytest.fixture
def open_page(moorage, browser):
    def open_page(*arguments):
        Path("plan.html").write_text(moorage("plan", "-o", "html", *arguments).out)
        browser.open(Path("plan.html"))
        return browser

    return open_page


def test_the_page_maps_workloads_to_clusters_and_explains_each_on_a_click(open_page):
    page = open_page(*DRAIN, "--scale=big=9")
    big, web = page.evaluate(MAP)
    assert big[:3] == ["! shop/big-deployment", "8", ""]
    assert big[3].startswith("no longer fits, and would run 8 of 9 replicas 9 to place, room for 8. Short of cpu.")
    assert web == ["~ shop/web-deployment", "2 → 0", "2 → 4", "moves 2 replicas from a to b"]
    share = "(bar => bar.offsetWidth / bar.parentNode.offsetWidth)(document.querySelector('.bar .added'))"
    assert page.evaluate(share) == pytest.approx(0.2, abs=0.01)

    assert "would make it fit" not in page.evaluate("document.body.innerText")
    page.follow("shop/big-deployment")
    assert "Scale down from 9 to 8 replicas" in page.text()
    for _ in range(3):
        page.press("Tab")
        assert page.evaluate("document.activeElement === document.body || !!document.activeElement.closest('dialog')")
    page.follow("Close")
    assert "would make it fit" not in page.text()

    page.follow("shop/big-deployment")
    page.press("Escape")
    assert "would make it fit" not in page.text()
    assert page.evaluate("document.activeElement.innerText") == "shop/big-deployment"
    assert set(page.requests()) <= {Path("plan.html").resolve().as_uri()}


def test_names_stay_text_in_the_page(open_page):
    page = open_page(*ODDLY_NAMED)
    assert page.evaluate("document.querySelectorAll('img, script').length") == 0
    assert page.evaluate("document.querySelector('.cluster span').textContent") == repr(MARKUP)[1:-1]


def test_names_stay_text_in_markdown(moorage):
    out = moorage("plan", "-o", "markdown", *ODDLY_NAMED).out
    html = MarkdownIt("commonmark").enable("table").render(out)
    assert set(re.findall(r"<(\w+)", html)) == {"h3", "h4", "table", "thead", "tbody", "tr", "th", "td", "ul", "li"}
    assert "| [a](http:\u2060//example.com) `b` *c* @\u2060d \\x1b[31m\\n# e-deployment</td>" in html


@pytest.mark.parametrize("command", [["plan"], ["explain", "picky"]])
def test_names_stay_text_in_the_terminal(moorage, command):
    out = moorage(*command, *ODDLY_NAMED).out
    assert "\x1b" not in out
    assert "\\x1b[31m\\n# e" in out


def test_a_large_plan_is_cut_to_what_a_comment_and_a_page_can_hold(moorage, monkeypatch):
    objects = [*(cluster(f"c{n}") for n in range(70)), *(binding(f"w{n}", 1, DUPLICATED) for n in range(250))]
    comment = moorage("plan", "-o", "markdown", *objects).out
    assert len(comment) < 65_536
    assert comment.count("\n| shop/") + int(re.search(r"And (\d+) more", comment)[1]) == 250
    monkeypatch.setitem(explainer.QUOTAS, Fate.NEW, 5)
    monkeypatch.setattr(html_page, "_MOST_ROWS", 100)
    html = moorage("plan", "-o", "html", *objects).out
    assert ("And 150 more bindings" in html, html.count("<dialog"), "and 50 more clusters" in html) == (
        True,
        5,
        True,
    )


def test_a_page_for_a_large_fleet_starts_with_the_failures_and_the_lost_region(open_page):
    fleet = [cluster(f"c{at}", cpu=500, region=f"r{at % 12}") for at in range(40)]
    running = [binding(f"w{at}", on={f"c{at % 40}": 4}) for at in range(999)]
    for at, each in enumerate(running):
        each["metadata"]["namespace"] = f"team{at % 20}"
    pinned = binding("pinned", on={"c11": 4}, clusterAffinity={"clusterNames": ["c11"]})
    page = open_page(*fleet, *running, pinned, "--fail=region=r11")
    name, change, outcome = filter(None, page.evaluate(MAP)[0])
    assert (name, change) == ("! shop/pinned-deployment", "4 → 0")
    assert outcome.startswith("no longer fits, and would run nowhere") and "affinity" in outcome
    assert page.evaluate("document.querySelector('.map .cluster').innerText.split('\\n')") == [
        "r11",
        "3 clusters failed",
    ]
    assert page.evaluate(
        "[...document.querySelectorAll('.scroll')].every(each => each.scrollWidth <= each.clientWidth)"
    )
    assert page.evaluate("document.querySelectorAll('.map tbody tr').length") == 1000
    summaries = page.evaluate("[...document.querySelectorAll('summary')].map(each => each.innerText)")
    assert (summaries[1], summaries[-1].partition(" ")[2]) == ("team11 25 to move, 25 unchanged", "50 unchanged")


@pytest.mark.parametrize(
    ("is_terminal", "environment", "is_coloured"),
    [(True, {}, True), (True, {"NO_COLOR": "1"}, False), (False, {}, False), (False, {"FORCE_COLOR": "1"}, True)],
)
def test_colour_is_for_terminals_that_want_it(moorage, monkeypatch, is_terminal, environment, is_coloured):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: is_terminal)
    for name, value in ({"TERM": "xterm"} | environment).items():
        monkeypatch.setenv(name, value)
    assert ("\x1b[" in moorage("plan", *DRAIN).out) is is_coloured


def test_text_that_the_locale_cannot_encode_is_escaped(monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), encoding="ascii", write_through=True))
    output.print_lines([[("zürich", "")]])
    assert sys.stdout.buffer.getvalue() == b"z\\xfcrich\n"


def test_a_long_run_shows_progress_on_a_terminal(monkeypatch):
    screen, terminal = pty.openpty()
    monkeypatch.setenv("TERM", "xterm")
    with os.fdopen(terminal, "w") as stderr, monkeypatch.context() as patch:
        patch.setattr(sys, "stderr", stderr)
        threads, drawn = threading.active_count(), b""
        with output.progress() as progress:
            progress(30, 120)
            while b"25%" not in drawn:
                drawn += os.read(screen, 4096)
    os.close(screen)
    assert b"Deciding" in drawn
    eventually(lambda: threading.active_count() <= threads)


def test_a_long_plan_is_grouped_and_its_failures_are_at_both_ends(moorage):
    fleet = [cluster(f"c{at}", cpu=500) for at in range(40)]
    running = [binding(f"w{at}", on={f"c{at % 40}": 4}) for at in range(996)]
    for at, each in enumerate(running):
        each["metadata"]["namespace"] = f"team{at % 25}"
    objects = (*fleet, *running, *(binding(f"huge{at}", 10**6) for at in range(4)), "--rebalance")
    lines = moorage("plan", *objects).out.splitlines()
    assert len(lines) < 70
    assert lines[2] == lines[-2] == "Plan: 0 to place, 996 to move, 0 unchanged, 4 cannot be placed."
    assert all(
        f"shop/huge{at}-deployment" in lines[3] and f"! shop/huge{at}" in "".join(lines[-12:]) for at in range(4)
    )
    assert any(line.startswith("  ~ team0: 40 bindings (w0-deployment, ") for line in lines)
    assert len(moorage("plan", *objects, "--all").out.splitlines()) > 2000
