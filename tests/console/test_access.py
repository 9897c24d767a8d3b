"""Only those who have opened the printed address can read the console."""

from pathlib import Path
from urllib.parse import urlsplit

import pytest

from tests.support.console import ask, started

FLEET = ("-f", Path(__file__).parents[2] / "examples" / "fleet")


@pytest.fixture(scope="module")
def printed(tmp_path_factory):
    with started(tmp_path_factory.mktemp("console"), *FLEET) as printed:
        yield printed


@pytest.fixture
def url(printed):
    return printed.partition("/?")[0]


@pytest.fixture
def token(printed):
    return printed.partition("?token=")[2]


@pytest.mark.parametrize("path", ["/", "/clusters/us-west", "/clusters/us-wst", "/version", "/what-if?drain=us-west"])
def test_without_the_token_every_address_gives_the_same_refusal(url, path):
    reply, text = ask(url + path)
    assert (reply.status, text) == (403, ask(f"{url}/nowhere")[1])
    assert "printed in its terminal" in text and "examples" not in text


@pytest.mark.parametrize("wrong", ["", "0" * 48, "%C3%A9", "%FF", "\xff"])
def test_a_wrong_token_or_cookie_is_refused(url, wrong):
    replies = [ask(f"{url}/", Cookie=f"moorage-console-{urlsplit(url).port}={wrong}")[0]]
    replies += [ask(f"{url}/?token={wrong}")[0]] if wrong.isascii() else []
    assert {(each.status, each.getheader("Set-Cookie")) for each in replies} == {(403, None)}


@pytest.mark.parametrize(
    ("address", "location"),
    [
        ("/?token=TOKEN", "/"),
        ("/workloads/a/b%2Fc%3F?token=TOKEN", "/workloads/a/b%2Fc%3F"),
        ("/what-if?fail=a&token=TOKEN&fail=b%26c&token=TOKEN", "/what-if?fail=a&fail=b%26c"),
        ("//elsewhere.invalid/?token=TOKEN", "/elsewhere.invalid/"),
        ("/\\elsewhere.invalid/?token=TOKEN", "/elsewhere.invalid/"),
    ],
)
def test_the_token_leads_to_the_same_address_without_it_and_never_to_another_host(url, token, address, location):
    reply, _ = ask(url + address.replace("TOKEN", token))
    assert (reply.status, reply.getheader("Location")) == (303, location)


def test_the_cookie_is_named_by_the_port_and_works_among_those_of_other_local_servers(printed, url):
    cookie, *attributes = ask(printed)[0].getheader("Set-Cookie").split("; ")
    assert cookie.startswith(f"moorage-console-{urlsplit(url).port}=")
    assert set(attributes) == {"HttpOnly", "Path=/", "SameSite=Lax"}
    assert ask(f"{url}/", Cookie=f'theirs={{"a": [1, 2]}}; flag; {cookie}')[0].status == 200
    assert ask(f"{url}/queues?token=earlier", Cookie=cookie)[0].getheader("Location") == "/queues"


def test_a_link_from_another_site_works_once_the_browser_has_opened_the_printed_address(
    browser, printed, url, tmp_path
):
    (chat := tmp_path / "chat.html").write_text(f'<a href="{url}/clusters/us-west">Look</a>')
    browser.open(chat)
    browser.follow("Look")
    browser.shows("may not read the console yet")

    browser.open(printed)
    browser.shows("6 clusters in 4 regions")
    assert browser.evaluate("[location.href, document.cookie]") == [f"{url}/", ""]

    # A second console has a token of its own, and leaves the first one's cookie alone.
    with started(tmp_path, *FLEET) as second:
        assert ask(f"{url}/?{urlsplit(second).query}")[0].status == 403
        browser.open(second)
        browser.shows("6 clusters in 4 regions")
    browser.open(chat)
    browser.follow("Look")
    browser.shows("What runs here")
