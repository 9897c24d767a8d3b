"""The console and status over a real control plane, and the story that hack/demo tells."""

import json
import sys
from urllib.parse import urljoin, urlsplit

from moorage import testing
from moorage.cli.main import main
from tests.support.console import console, fetch, started
from tests.support.demo import CONFIG, DRAINED, Demo
from tests.support.plane import eventually


def test_the_demos_story_can_be_watched_in_the_console_and_read_afterwards(plane, browser, capsys):
    demo = Demo(plane, start_seconds=1)
    story = demo.story()
    browser.open(demo.url)

    def watch(path, *texts):
        browser.open(urljoin(demo.url, path))
        browser.evaluate("window.isSamePage = true")
        next(story)
        demo.play_until(lambda: all(text in browser.text() for text in texts))
        assert browser.evaluate("window.isSamePage")

    watch("workloads", "default/api-deployment", "3 ✓placed")
    watch("queues", "students/sweep-job", "16 of 16 in use")
    watch("queues", "2 in students, behind students/")
    watch("activity", "preempted by research/finetune-job", "karmada-system/karmada-scheduler")
    watch("activity", f"Drain: {DRAINED} is being drained", "nothing: it is empty")

    assert main(["status", f"--kubeconfig={plane.kubeconfig()}", f"--config={CONFIG}", "-o=json"]) == 0
    status = json.loads(capsys.readouterr().out)
    assert [(each["lease"].partition("/")[2], each["expired"]) for each in status["leaders"]] == [
        ("karmada-descheduler", False),
        ("karmada-scheduler", False),
    ]
    assert [each["binding"] for each in status["waiting"] if each["preemptedBy"] == "research/finetune-job"] == [
        "students/sweep-job"
    ]
    move, first = (each["change"] for each in status["changes"] if each["binding"] == "default/api-deployment")
    assert (move["from"], move["steps"] > 1, DRAINED in move["to"]) == (first["to"], True, False)


def test_a_live_page_says_when_it_is_loading_stale_or_left_alone_and_nothing_is_written(
    plane, proxy, browser, tmp_path
):
    web = plane.create(testing.cluster("a"), testing.cluster("b"), testing.binding(replicas=4, targets={"a": 4}))
    slow_list = proxy.hold(when=lambda seen: seen.query.get("limit") == "500")
    with console(tmp_path, browser, f"--kubeconfig={proxy.kubeconfig()}") as url:
        browser.open(f"{url}/workloads/default/web-deployment")
        browser.shows("The control plane is being read")
        slow_list.remove()
        browser.shows("4 replicas")
        eventually(lambda: "moves 4 replicas from a to b" in fetch(f"{url}/what-if?drain=a")[1])

        browser.evaluate("[...document.links].find(link => link.innerText === 'a').focus()")
        plane.patch(web, {"spec": {"replicas": 6}})
        browser.shows("6 replicas")
        assert browser.evaluate("document.activeElement.innerText") == "a"

        with proxy.answer(503, "down"):
            proxy.cut_watches()
            browser.shows("Stale: nothing has come from the API server")
            plane.delete(web)
        browser.shows("There is no binding default/web-deployment")
        eventually(lambda: "Stale" not in browser.text(), timeout=60)
    browser.shows("The console does not answer")
    assert {each.method for each in proxy.seen()} == {"GET"}


def test_a_page_of_an_earlier_console_stays_marked_as_out_of_date(plane, browser, tmp_path):
    plane.create(testing.cluster("a"))
    kubeconfig = f"--kubeconfig={plane.kubeconfig()}"
    with console(tmp_path, browser, kubeconfig) as url:
        browser.shows("1 cluster")
    with started(tmp_path, kubeconfig, f"--port={urlsplit(url).port}"):
        eventually(lambda: browser.statuses().count(403) > 2)
        assert "open the address that it prints" in browser.text()


def test_status_watches_and_prints_only_what_has_changed(plane):
    web = plane.create(testing.cluster("a"), testing.binding(replicas=4))
    watching = plane.spawn(
        sys.executable, "-m", "moorage", "status", f"--kubeconfig={plane.kubeconfig()}", "--watch", "-o=json"
    )

    def lacking():
        return [[each["lacksReplicas"] for each in json.loads(line)["waiting"]] for line in watching.log().splitlines()]

    eventually(lambda: lacking() == [[4]], timeout=60)
    plane.patch(web, {"spec": {"replicas": 6}})
    eventually(lambda: lacking() == [[4], [6]])
    plane.delete(web)
    eventually(lambda: lacking() == [[4], [6], []])


def test_wrong_credentials_end_both_commands_at_once(plane, capsys):
    kubeconfig = f"--kubeconfig={plane.kubeconfig(credentials={'token': 'wrong'})}"
    for command in (["status"], ["status", "--watch"], ["console", "--port=0"]):
        assert main([*command, kubeconfig]) == 2
        assert "Unauthorized" in capsys.readouterr().err
