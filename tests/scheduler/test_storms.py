"""What the scheduler does first, and leaves alone, when there is much to do."""

from moorage import testing
from moorage.simulation.members import Timing
from tests.fleet.objects import service
from tests.support.world import Story, simulated

MANY, QUEUE = 120, dict.fromkeys(("name", "controller"), "scheduler-queue")


async def evicted(**options):
    clusters = [testing.cluster(name, allocatable={"cpu": 1000}) for name in "ab"]
    story = Story(*clusters, *(service(f"w{n}", 1, on="a", **options) for n in range(MANY)))
    await story.wait(10)
    story.writes.clear()
    story.latency = lambda: 0.5
    for key in story.keys.values():
        story.karmada.evict(key, "a", "TaintUntolerated")
    return story


def assert_all_reported(story):
    for name in story.keys:
        binding = story.binding(name)
        assert (story.ready(name), binding.is_scheduled, binding.evicting) == ({"b": binding.replicas}, True, ())
        assert binding.observed_generation == binding.generation


@simulated
async def test_a_failover_writes_replicas_before_statuses():
    story = await evicted()
    await story.wait(60)

    assert [part for _, part in story.writes][: MANY + 10].count("spec") == MANY
    assert_all_reported(story)


@simulated
async def test_the_status_of_a_copy_that_needs_no_replacement_gives_way_too():
    clusters = [testing.cluster(name, allocatable={"cpu": 1000}) for name in "ab"]
    copied = (testing.binding(f"c{n}", strategy="Duplicated", targets={"a": 1, "b": 1}) for n in range(MANY))
    story = Story(*clusters, *copied, *(service(f"w{n}", 1, on="a") for n in range(MANY)))
    await story.wait(10)
    story.writes.clear()
    story.latency = lambda: 0.5
    for key in story.keys.values():
        story.karmada.evict(key, "a", "TaintUntolerated")
    await story.wait(90)

    assert [part for _, part in story.writes][: MANY + 10].count("spec") == MANY
    assert all(each.observed_generation == each.generation for each in map(story.binding, story.keys))


@simulated
async def test_a_new_affinity_term_is_reported_at_once():
    terms = {"clusterAffinities": [{"affinityName": name, "clusterNames": [name]} for name in "ab"]}
    story = await evicted(placement=terms, patch={"status": {"schedulerObservingAffinityName": "a"}})
    await story.wait(60)

    assert "status" in [part for _, part in story.writes][:40]


@simulated
async def test_the_next_leader_writes_the_statuses_that_were_put_off():
    story = await evicted()
    await story.wait(1.7)
    story.scheduler.kill()
    await story.wait(90)

    assert_all_reported(story)


@simulated
async def test_a_binding_that_is_edited_meanwhile_is_decided_again():
    story = await evicted()
    await story.wait(0.7)
    story.change("w0", {"spec": {"replicas": 3}})
    await story.wait(90)

    assert_all_reported(story)
    assert story.targets("w0") == {"b": 3}


async def slow_move():
    story = Story(*map(testing.cluster, "ab"), service("web", 4, on="a", only="a"), timing=Timing(start=lambda: 1e6))
    await story.wait(10)
    story.change("web", {"spec": {"placement": {"clusterAffinity": {"clusterNames": ["b"]}}}})
    await story.wait(10)
    return story


@simulated
async def test_a_move_that_waits_for_readiness_is_seldom_looked_at_and_keeps_its_deadline():
    story = await slow_move()
    before = story.metric("workqueue_adds_total", **QUEUE)
    await story.wait(580)
    assert story.metric("workqueue_adds_total", **QUEUE) - before <= 5
    assert not story.told("MoveGivenUp")

    await story.wait(20)
    assert story.told("MoveGivenUp")


@simulated
async def test_it_is_looked_at_when_its_destination_goes_down():
    story = await slow_move()
    await story.wait(200)
    before = story.metric("workqueue_adds_total", **QUEUE)
    story.set_up("b", False)
    await story.wait(2)

    assert story.metric("workqueue_adds_total", **QUEUE) > before
