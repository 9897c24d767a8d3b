"""The console over files, in a real browser."""

import html
import json
import re
import socket
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from moorage.cli.main import main
from tests.preview.objects import binding, cluster, targets, waiting
from tests.support.console import console, fetch, over
from tests.support.processes import eventually

EXAMPLES = Path(__file__).parents[2] / "examples"
MARKUP = '<img src=x onerror="document.title=1">/?#%2F'
SLOW_PLUGIN = """
import pathlib, time, moorage

class Slow(moorage.Plugin):
    def pre_filter(self, cycle):
        while cycle.binding.is_fresh and not pathlib.Path(__file__).with_name("go").exists():
            time.sleep(0.01)
"""


@pytest.fixture(scope="module")
def url(tmp_path_factory, browser):
    files = ("-f", EXAMPLES / "fleet", "-f", EXAMPLES / "workloads")
    with console(tmp_path_factory.mktemp("console"), browser, *files) as url:
        yield url


def test_links_lead_from_the_fleet_to_a_cluster_a_workload_and_its_what_if(browser, url):
    browser.open(url)
    browser.shows("6 clusters in 4 regions")
    browser.follow("us-west")
    browser.shows("What runs here")
    browser.follow("ml/train-job")
    browser.shows("packed onto as few clusters as have room")
    assert browser.evaluate("location.pathname") == "/workloads/ml/train-job"
    browser.follow("What if it doubles?")
    browser.shows("1 cannot be placed")
    assert {urlsplit(each).netloc for each in browser.requests()} == {urlsplit(url).netloc}


def test_it_places_the_example_where_a_plan_does(url, capsys):
    main(["plan", "-o", "json", "-f", str(EXAMPLES / "fleet"), "-f", str(EXAMPLES / "workloads")])
    planned = [each for each in json.loads(capsys.readouterr().out)["items"] if each["spec"].get("replicas")]
    assert planned
    for each in planned:
        page = fetch(f"{url}/workloads/{each['metadata']['namespace']}/{each['metadata']['name']}")[1]
        shown = re.findall(r'<li class="card">.*?>([\w-]+)</a> <b>(\d+)</b>', page)
        assert {name: int(count) for name, count in shown} == targets(each), each["metadata"]["name"]


def test_the_search_and_a_what_if_need_only_the_keyboard(browser, url):
    browser.open(url)
    browser.press(*"/shop statefulset", "Enter")
    browser.shows("1 binding with “shop statefulset”")
    assert "shop/stock-statefulset" in browser.text() and "shop/web" not in browser.text()

    browser.open(f"{url}/what-if")
    browser.press("Tab", "Enter", "Tab", *"region=eu-west", "Enter")
    browser.shows("1 cannot be placed")
    assert browser.evaluate("location.search").startswith("?fail=region%3Deu-west")
    browser.follow("shop/recommender-deployment")
    browser.shows("Scale down from 6 to 3 replicas")
    browser.press("Escape")
    eventually(lambda: "Scale down from 6" not in browser.text())


def test_an_optimized_fleet_has_its_moves_and_a_picture(browser, url):
    browser.open(f"{url}/what-if?optimize=level")
    browser.shows("Moves, the best first")
    assert browser.evaluate("document.querySelector('main svg').getBoundingClientRect().height") > 50


@pytest.mark.parametrize(
    "path",
    [
        "/",
        "/clusters/us-west",
        "/workloads",
        "/workloads/ml/train-job",
        "/queues",
        "/activity",
        "/what-if?fail=region%3D*",
        "/what-if?optimize=level",
    ],
)
def test_each_view_fits_a_laptop_and_a_phone(browser, url, path):
    browser.open(url + path)
    assert browser.evaluate(
        "[...document.querySelectorAll('html, .scroll')].every(e => e.scrollWidth <= e.clientWidth)"
    )
    browser.resize(390)
    assert browser.evaluate("(page => page.scrollWidth <= page.clientWidth)(document.documentElement)")
    assert browser.evaluate(
        "[...document.querySelectorAll('.top a')].every(a => a.getBoundingClientRect().right <= 390)"
    )


def test_it_has_a_dark_scheme(chromium, tmp_path):
    backgrounds = set()
    with over(tmp_path, chromium, [cluster("a")]):
        for scheme in ("light", "dark"):
            chromium.prefer(scheme)
            backgrounds.add(chromium.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(backgrounds) == 2


@pytest.mark.parametrize(
    ("path", "status", "text"),
    [
        ("/clusters/us-wst", 404, "did you mean us-west?"),
        ("/workloads/shop/gone", 404, "It may have been deleted"),
        ("/nowhere", 404, "See the fleet"),
        ("/?region=mars", 404, "No cluster is in the region mars"),
        ("/workloads?q=nothing&page=x", 200, "Nothing matches"),
        ("/queues", 200, "with --values or --config"),
        ("/what-if?drain=us-wst", 400, "did you mean us-west?"),
    ],
)
def test_empty_and_wrong_addresses_say_what_to_do(url, path, status, text):
    eventually(lambda: (reply := fetch(url + path))[0] == status and text in reply[1])


def test_it_only_reads_and_answers_only_to_loopbacks_names(url):
    port = urlsplit(url).port
    assert fetch(f"{url}/", Host=f"localhost:{port}")[0] == 200
    for host in (f"example.com:{port}", "127.0.0.1.example.com", ""):
        assert fetch(f"{url}/", Host=host) == (403, "Open the console as 127.0.0.1 or localhost.\n")
    assert [fetch(f"{url}/what-if", method)[0] for method in ("POST", "PUT", "DELETE")] == [405] * 3
    assert [
        fetch(f"{url}/", Sec_Fetch_Site="cross-site", Sec_Fetch_Dest=each)[0] for each in ("image", "document")
    ] == [403, 200]


def test_a_port_that_is_taken_is_named(capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert main(["console", "-f", str(EXAMPLES / "fleet"), f"--port={taken.getsockname()[1]}"]) == 1
    assert "Address already in use; choose another with --port" in capsys.readouterr().err


def test_names_and_messages_stay_text_on_every_page_that_links_lead_to(browser, tmp_path):
    failed = waiting(binding(MARKUP))
    failed["status"]["conditions"][0] |= {"reason": MARKUP, "message": MARKUP}
    objects = [cluster(MARKUP, region=MARKUP, labels={"env": MARKUP}), failed, binding("web", on={MARKUP: 4})]
    with over(tmp_path, browser, objects) as url:
        seen, ahead = set(), ["/", "/workloads?q=%22%3E%3Cimg%3E"]
        while ahead:
            status, page = fetch(url + (path := ahead.pop()))
            assert "<img" not in page and (status == 200 or path.startswith("/what-if")), path
            seen.add(path)
            ahead += {html.unescape(each) for each in re.findall(r'<a href="(/[^"]*)"', page)} - seen - set(ahead)
        assert (
            sum(each.startswith(("/clusters/%3Cimg", "/workloads/shop/%3Cimg")) and "?" not in each for each in seen)
            == 2
        )
        browser.open(f"{url}/queues")
        assert f"{MARKUP}: {MARKUP}" in browser.text()


def test_trouble_comes_first_and_a_long_list_has_pages(browser, tmp_path):
    objects = [cluster("a", cpu=999), *(binding(f"w{at:03}", on={"a": 4}) for at in range(120)), waiting(binding("zz"))]
    with over(tmp_path, browser, objects) as url:
        browser.open(f"{url}/workloads")
        assert browser.evaluate("document.querySelector('tbody th').innerText") == "shop/zz-deployment"
        browser.follow("Next")
        browser.shows("Page 2 of 3")
        assert browser.evaluate("document.querySelector('tbody th').innerText") == "shop/w049-deployment"
        browser.follow("waiting")
        browser.shows("1 binding, trouble first")


def test_a_slow_what_if_leaves_the_other_views_working_and_then_appears(browser, tmp_path):
    (plugins := tmp_path / "plugins").mkdir()
    (plugins / "slow.py").write_text(SLOW_PLUGIN)
    with over(
        tmp_path,
        browser,
        [cluster("a"), cluster("b"), binding("web", on={"a": 4})],
        f"--plugin-dir={plugins}",
        "--plugins=*,Slow",
    ) as url:
        browser.open(f"{url}/what-if?rebalance=on")
        browser.shows("The result will appear here")
        assert [fetch(url + path)[0] for path in ("/", "/workloads/shop/web-deployment")] == [200, 200]
        (plugins / "go").touch()
        browser.shows("moves 2 replicas from a to b")


def test_a_clusters_page_shows_its_pools(browser, tmp_path):
    with console(tmp_path, browser, "-f", EXAMPLES / "burst/state") as url:
        browser.open(f"{url}/clusters/cloud")
        browser.shows("Node pools")
        browser.shows("of 12")
