"""What the console says of a fleet in trouble is so, and nothing that matters is hidden."""

import pytest

from moorage import testing
from tests.console import incident
from tests.preview.objects import binding, cluster, waiting
from tests.support.console import console, over


@pytest.fixture(scope="module")
def visit(tmp_path_factory, browser):
    folder = tmp_path_factory.mktemp("incident")
    with console(folder, browser, *incident.written(folder)) as url:

        def visit(path, *texts):
            browser.open(url + path)
            for text in texts:
                browser.shows(text)
            return browser.text()

        yield visit


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        ("fail=eu-west", "These fail: eu-west: there is no cluster eu-west; did you mean region=eu-west?"),
        ("fail=zone=eu-west", "did you mean region=eu-west?"),
        ("fail=regoin=eu-west", "did you mean region=eu-west?"),
        ("fail=regoin=*", "did you mean region?"),
        ("fail=region=eu-west,+region=us-east", "give each by itself"),
        ("drain=olf", "These are drained: olf: there is no cluster olf"),
        ("scale=european", "These are scaled: european: write a workload and a number"),
        ("optimize=speed", "choose from the list"),
        ("fail=us-east", "For us-east, us-east-2, write region=us-east."),
        ("fail=region+=+eu-west", "What if region=eu-west fails (eu-west-1, eu-west-2)?"),
        ("fail=eu-west-1,+eu-west-2,", "What if eu-west-1,eu-west-2 fails"),
        ("scale=european+=+7,+two=2", "from 6 to 7, and shop/two-deployment is scaled from 1 to 2?"),
    ],
)
def test_a_what_if_is_understood_or_corrected_in_the_forms_words(visit, question, answer):
    assert " --fail" not in visit(f"/what-if?{question}", answer)


def test_after_back_the_form_holds_the_question_that_is_answered(visit, browser):
    visit("/what-if?fail=eu-west-1", "What if eu-west-1 fails?")
    browser.evaluate("(document.querySelector('[name=fail]').focus(), document.querySelector('[name=fail]').select())")
    browser.press(*"eu-west-2", "Enter")
    browser.shows("What if eu-west-2 fails?")
    browser.evaluate("history.back()")
    browser.shows("What if eu-west-1 fails?")
    assert browser.evaluate("document.querySelector('[name=fail]').value") == "eu-west-1"


def test_each_loss_of_a_sweep_has_its_reasons_and_opens_with_the_rest_of_the_question(visit, browser):
    visit("/what-if?fail=region=*&scale=european=7", "Why they are not survived")
    reasons = browser.rows("why-they-are-not-survived")
    assert any(row[:2] == ["region=eu-west", "shop/european-deployment"] and "affinity" in row[2] for row in reasons)
    browser.follow("region=eu-west")
    browser.shows("region=eu-west fails (eu-west-1, eu-west-2), and shop/european-deployment is scaled from 6 to 7?")


def test_a_dependency_runs_where_its_workload_does_and_links_to_it(visit, browser):
    visit("/workloads?q=settings")
    assert browser.rows("listing")[0][4] == "eu-west-1, eu-west-2"
    assert "no cluster" not in visit("/workloads/shop/settings-configmap", "eu-west-1, eu-west-2")
    browser.follow("shop/two-deployment")
    browser.shows("Deployment shop/two")
    assert "every cluster" not in browser.text()


def test_a_waiting_workload_is_told_only_what_it_really_lacks(visit, browser):
    huge = visit("/workloads/guests/huge-job", "too large for the clusters", "No scheduler is known to lead")
    assert "for room" not in huge
    visit("/workloads/shop/zoned-deployment")
    assert browser.rows("waiting")[0][2] == "2 replicas"


def test_a_preemption_from_files_is_marked_as_simulated_and_has_no_wait(visit, browser):
    visit("/workloads/research/train-job", "Simulated: the files do not say this", "It preempted guests/")
    browser.follow("guests/")
    browser.shows("Preempted by research/train-job simulated")
    (row,) = browser.rows("waiting")
    assert row[0].endswith("simulated") and row[1] == ""
    assert "Stored" not in browser.text()


def test_during_a_move_the_table_of_clusters_has_its_goal(visit, browser):
    visit("/workloads/shop/moving-deployment", "us-east (3), us-east-2 (1); it")
    placed = {row[0]: row[2] for row in browser.rows("why-term-1") if row[1].startswith("placed")}
    assert placed == {"us-east": "1 → 3", "us-east-2": "1"}


def test_every_blocker_of_a_drain_has_its_reason_and_a_link(visit, browser):
    for path in ("/activity", "/clusters/old"):
        visit(path)
        assert browser.rows("held-where-they-are") == [
            [f"shop/blocker-{n}-deployment", "the drain of old", f"no cluster takes blocker-{n}"] for n in range(1, 6)
        ]
    assert all("held" in row[2] and "no cluster takes" in row[2] for row in browser.rows("listing"))
    browser.follow("shop/blocker-5")
    browser.shows("Left in the drain of old: no cluster takes blocker-5.")


def test_a_clusters_rows_start_with_the_largest_and_add_up(visit, browser):
    visit("/clusters/old")
    assert [row[5] for row in browser.rows("listing")] == [f"{n} cpu" for n in (5, 4, 3, 2, 1)]
    assert browser.rows("usage")[0] == ["cpu", "80%", "32 of 40", "15", "17"]


def test_queues_show_their_tree_who_borrows_and_each_days_use(visit, browser):
    visit("/queues")
    queues = {row[0]: row for row in browser.rows("queues")}
    assert (queues["research"][1], queues["guests"][2:6]) == ("science", ["nvidia.com/gpu", "8", "", "8"])
    assert [row[0] for row in browser.rows("trends")] == ["science", "science/research"]
    days = browser.evaluate("[...document.querySelector('.trend').children].map(day => day.title)")
    assert days[-3:] == ["2026-03-08: 8.0", "2026-03-09: not counted", "2026-03-10: 4.0"]


def test_the_reserve_has_a_margin_for_each_loss(visit, browser):
    visit("/")
    assert sorted(row[0] for row in browser.rows("reserve")) == [
        f"region={each}" for each in ("ap-south", "eu-north", "eu-west", "us-east")
    ]
    browser.follow("region=us-east")
    browser.shows("What if region=us-east fails")


def test_a_table_is_sorted_by_its_figures_and_the_third_click_undoes_that(visit, browser):
    def lacking():
        return [int(row[2].partition(" ")[0]) for row in browser.rows("waiting")]

    visit("/queues")
    first = lacking()
    for wanted in ([300, 200, 100, 64, 8, 2], [2, 8, 64, 100, 200, 300], first):
        browser.follow("Lacks")
        assert lacking() == wanted


@pytest.mark.parametrize("width", [390, 640, 960])
def test_reasons_and_long_names_can_be_read_at_any_width(visit, browser, width):
    visit("/queues")
    browser.resize(width)
    assert browser.evaluate("document.querySelector('#waiting tbody td:last-child').offsetWidth") > 180
    visit("/workloads")
    browser.resize(width)
    assert browser.evaluate("[...document.querySelectorAll('tbody th')].every(it => it.scrollWidth <= it.clientWidth)")
    assert browser.evaluate("(page => page.scrollWidth <= page.clientWidth)(document.documentElement)")


@pytest.mark.parametrize(
    ("path", "text"), [("/what-if?fail=region=eu-west", "to move"), ("/workloads/shop/european-deployment", "refused")]
)
def test_outcomes_and_refusals_need_no_scrolling_sideways_on_a_phone(visit, browser, path, text):
    visit(path, text)
    browser.resize(390)
    cells = "[...document.querySelectorAll(':is(.map, .trace) td')].filter(it => it.checkVisibility())"
    assert 300 < max(browser.evaluate(f"{cells}.map(it => it.getBoundingClientRect().right)")) <= 390


def test_what_a_failure_would_break_comes_before_what_waits_already(browser, tmp_path):
    fleet = [cluster("a"), cluster("b", 1), binding("web", on={"a": 4})]
    with over(tmp_path, browser, [*fleet, waiting(binding("huge", replicas=9999))]) as url:
        browser.open(f"{url}/what-if?fail=a")
        browser.shows("2 cannot be placed")
        assert [row[0].split("/")[1] for row in browser.rows("map-1")] == ["web-deployment", "huge-deployment"]


def test_the_fullest_clusters_of_a_large_fleet_come_first_and_are_marked(browser, tmp_path):
    used = {"r17-c9": {"cpu": 97}, "r11-c8": {"cpu": 12, "pods": 998}}
    fleet = [
        testing.cluster(
            name, region=name[:3], allocatable={"cpu": 100, "pods": 1000}, allocated=used.get(name, {"cpu": 30})
        )
        for name in (f"r{region:02}-c{at}" for region in range(18) for at in range(10))
    ]
    with over(tmp_path, browser, fleet):
        rows = browser.rows("loads")
        assert [row[:2] for row in rows if "-c" in row[0] and "▲" in row[1]] == [
            ["r11-c8", "▲ 100% pods"],
            ["r17-c9", "▲ 97% cpu"],
        ]
        assert (rows[1][0], rows[7]) == ("r11-c8", ["and 4 more clusters, at most 30% full"])
        browser.follow("4 more clusters")
        browser.shows("Region r11")


def test_lists_that_are_cut_short_lead_to_the_rest_and_every_failure_has_a_reason(browser, tmp_path):
    pinned = [binding(f"p{at:03}", 1, on={"a": 1}, clusterAffinity={"clusterNames": ["a"]}) for at in range(120)]
    stuck = [waiting(binding(f"w{at:03}", 1000 + at)) for at in range(120)]
    with over(tmp_path, browser, [cluster("a", cpu=200, region="r"), cluster("b"), *pinned, *stuck]) as url:
        browser.open(f"{url}/queues")
        browser.follow("20 more bindings")
        browser.shows("120 bindings")
        browser.follow("Replicas")
        browser.shows("1,119")
        assert browser.rows("listing")[0][3] == "1,119"

        browser.open(f"{url}/what-if?fail=region=*")
        browser.shows("20 more reasons")
        assert browser.evaluate("document.querySelectorAll('.map .unplaced .outcome small').length") == 120
        browser.shows("moorage explain NAME")
        browser.follow("20 more reasons")
        browser.shows("shop/p119-deployment\tNoClusterFit")
        assert len(browser.rows("why-they-are-not-survived")) == 120
