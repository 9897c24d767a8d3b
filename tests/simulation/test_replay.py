"""`moorage simulate`."""

import json
from pathlib import Path

import pytest

from moorage.cli.main import main
from tests.pools.objects import cluster as with_pools
from tests.pools.objects import pool
from tests.sharing.objects import GPU, cluster, service

HEADING = "submitted,duration,namespace,gpus,priority\n"
TWO = HEADING + "0,3600,red,8,0\n600,1800,blue,4,0\n"
QUEUES = {"queues": {name: {"namespaces": [name], "guaranteed": {GPU: 4}} for name in ("red", "blue")}}
AT_ONCE = "--report-period=1s", "--start-delay=0", "--stop-delay=0"


@pytest.fixture
def simulate(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("old.yaml").write_text(json.dumps({"scheduler": QUEUES}))
    Path("new.yaml").write_text(json.dumps({"scheduler": QUEUES | {"preemption": {"enabled": True}}}))

    def simulate(trace, *flags, fleet=None):
        Path("fleet.json").write_text(json.dumps(fleet or [cluster("a", used=8)]))
        Path("jobs.csv").write_bytes(trace if isinstance(trace, bytes) else trace.encode())
        return main(["simulate", "-f=fleet.json", "--trace=jobs.csv", *AT_ONCE, *flags]), *capsys.readouterr()

    return simulate


def starts(result):
    status, out, err = result
    assert status == 0, err
    return [each["started"] for each in json.loads(out)["runs"][0]["jobs"]]


def test_two_settings_are_compared_by_waits_use_and_lost_work(simulate):
    new, old = json.loads(simulate(TWO, "--values=new.yaml", "--against=old.yaml", "-o=json")[1])["runs"]
    waits = [{each["name"]: each["longestWait"] for each in run["queues"]}["blue"] for run in (old, new)]
    assert waits == pytest.approx([3000, 31], abs=3)
    assert (old["overall"]["lostHours"], new["overall"]["lostHours"]) == (0, pytest.approx(8 * 631 / 3600, abs=0.01))
    assert (old["overall"]["hours"], new["overall"]["evictions"]) == (pytest.approx(10), 1)
    assert max(old["series"][0]["waiting"]) == max(old["series"][0]["used"]) == 4
    assert "50m -> 3" in simulate(TWO, "--values=new.yaml", "--against=old.yaml")[1]


def test_a_job_that_never_fits_is_named_and_ends_nothing(simulate):
    status, out, _ = simulate(HEADING + "0,60,red,9,0\n5,60,red,1,0\n")
    assert (status, "Never finished" in out, "line-2" in out, "line-3" in out) == (0, True, True, False)


def test_services_stay_and_pools_grow(simulate):
    fleet = [cluster("a", used=6), service("web", 6, on="a")]
    assert starts(simulate(HEADING + "0,60,red,2,0\n0,60,red,3,0\n", "-o=json", fleet=fleet))[1] is None
    growing = [with_pools("cloud", pool(most=1, gpus=8))]
    assert starts(simulate(HEADING + "0,600,red,8,0\n", "-o=json", fleet=growing)) == [pytest.approx(70, abs=2)]


@pytest.mark.parametrize(
    ("trace", "flags"),
    [
        (b"\xef\xbb\xbf" + TWO.replace("\n", "\r\n").encode(), ()),
        ("\n" + TWO.replace(",", "; ") + ";;;;\n\n", ()),
        (
            "GPUs\tName Space\tDuration\tSubmitted\n"
            "4\tblue\t0:30:00\t2026-01-01 00:10\n8.0e0\tred\t1h\t2026-01-01T01:00+01:00",
            (),
        ),
        (
            "at,duration,team,nvidia.com/gpu\n0,1,red,1\n50,3600,red,8\n650,1800,blue,4\n",
            ("--column=submitted=at", "--column=namespace=team", "--since=1"),
        ),
    ],
)
def test_a_trace_as_people_save_it(simulate, trace, flags):
    assert starts(simulate(trace, "-o=json", *flags)) == pytest.approx([0, 3600], abs=3)


@pytest.mark.parametrize(
    ("trace", "message"),
    [
        (TWO + "7,soon,red,1,0\n", "jobs.csv:4: duration: 'soon': expected seconds"),
        (TWO + "01/02/2026,1,red,1,0\n", "jobs.csv:4: submitted: '01/02/2026': expected seconds, or a date"),
        (TWO + "2026-01-02,1,red,1,0\n", "some rows have dates and others seconds"),
        (TWO + "7,1,5,red,1,0\n", "jobs.csv:4: it has 6 cells"),
        (TWO + "7,1,Red Team,1,0\n", "namespace: 'Red Team': cannot name a namespace"),
        (TWO + "7,1,red,0.5,0\n", "gpus: '0.5': expected a whole number"),
        (TWO + "7,1,red\n", "it needs nothing"),
        (TWO + "7,,red,1\n", "duration: is empty"),
        ("My jobs\n" + TWO, "jobs.csv:1: the first row should hold the headings"),
        ("submitted,duration,namespace,memory\n0,1,red,16\n", "would be bytes"),
        (TWO.encode("utf-16"), "is not UTF-8"),
        (HEADING + "46083.01,1,red,1\n46084.5,1,red,1\n", "a spreadsheet's days"),
        (HEADING, "has no jobs"),
    ],
)
def test_a_bad_row_is_named(simulate, trace, message):
    status, out, err = simulate(trace)
    assert (status, out, message in err) == (2, "", True), err


def test_the_page_plots_both_runs_and_keeps_names_as_text(simulate, browser):
    trace = "name," + TWO.replace("\n", "\nok,", 2) + "<img src=x>,0,1,red,9,0\n"
    Path("page.html").write_text(simulate(trace, "--values=new.yaml", "--against=old.yaml", "-o=html")[1])
    browser.open(Path("page.html"))
    browser.shows("<img src=x>")
    heights = browser.evaluate("[...document.querySelectorAll('polygon')].map(each => each.getBBox().height)")
    assert (len(heights), min(heights) > 0, browser.evaluate("document.images.length")) == (8, True, 0)
