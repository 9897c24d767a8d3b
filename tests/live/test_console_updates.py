"""A live page keeps its reader's place, and says when it is not current."""

import re
import sys

import pytest

from moorage import testing
from tests.support.plane import eventually

IS_IN_VIEW = """[...document.querySelectorAll('.banners .alert')]
    .filter(it => it.checkVisibility()).map(it => it.getBoundingClientRect())
    .map(box => box.top >= 0 && box.bottom <= innerHeight + 1)"""


@pytest.fixture
def console(plane, browser):
    plane.create(testing.cluster("a"), *(testing.binding(f"w{at:02}", replicas=at + 1) for at in range(60)))
    process = plane.spawn(sys.executable, "-m", "moorage", "console", f"--kubeconfig={plane.kubeconfig()}", "--port=0")
    process.url = eventually(lambda: re.search(r"(http://\S+/)\?\S+", process.log()), timeout=60)
    browser.open(f"{process.url[1]}queues?{process.url[0].partition('?')[2]}")
    browser.shows("w59-deployment")
    browser.shows("● Live")
    return process


def test_an_update_keeps_the_scrolling_the_order_and_the_focus(plane, browser, console):
    browser.follow("Lacks")
    browser.evaluate("document.getElementById('waiting').scrollTop = 300")
    plane.create(testing.binding("large", replicas=500))
    browser.shows("large-deployment")

    assert browser.rows("waiting")[0][0] == "default/large-deployment"
    assert browser.evaluate("document.getElementById('waiting').scrollTop") == pytest.approx(300, abs=60)
    assert browser.evaluate("document.activeElement.innerText") == "Lacks"


def test_a_selection_pauses_the_page_and_it_says_so(plane, browser, console):
    browser.evaluate("getSelection().selectAllChildren(document.querySelector('#waiting td'))")
    browser.shows("Paused while text is selected")
    plane.create(testing.binding("large", replicas=500))
    heard = len(browser.requests())
    eventually(lambda: len(browser.requests()) > heard + 3)
    assert "Live" not in browser.text() and "large-deployment" not in browser.text()

    browser.evaluate("getSelection().removeAllRanges()")
    browser.shows("large-deployment")
    browser.shows("● Live")


def test_a_console_that_hangs_is_not_live_even_far_down_a_page_with_a_selection(browser, console):
    browser.open(f"{console.url[1]}workloads")
    browser.evaluate("(scrollTo(0, 600), getSelection().selectAllChildren(document.querySelector('td')))")
    console.freeze()
    browser.shows("The console does not answer")
    assert "Live" not in browser.text()
    assert (browser.evaluate("scrollY > 500"), browser.evaluate(IS_IN_VIEW)) == (True, [True])

    console.thaw()
    browser.shows("Paused")
    browser.open(f"{console.url[1]}what-if?fail=a")
    browser.shows("Not updated")
