"""How long a move's destination counts as taken for whoever plans the next move."""

import pytest

from moorage import testing
from moorage.state.goals import Goal, Goals
from tests.descheduler.karmada import placed
from tests.support.objects import a_decider, decoded


@pytest.mark.parametrize(("has_moved", "seconds", "counts"), [(True, 14, True), (True, 16, False), (False, 1, False)])
def test_what_has_moved_counts_until_a_summary_can_show_it(has_moved, seconds, counts):
    goals, goal = Goals(), Goal(decoded(placed(targets={"a": 4})), {"b": 4})
    goals.ended(goal, 100, has_moved=has_moved)
    goals.expire(100 + seconds)
    assert goals.all() == ([goal] if counts else [])


def test_a_move_that_another_began_counts_with_its_whole_goal():
    edit = {"spec": {"placement": {"clusterAffinity": {"clusterNames": ["b"]}}}}
    with testing.Scheduler(map(testing.cluster, "ab")) as scheduler:
        moving = decoded(scheduler.place(placed(targets={"a": 4}, patch=edit)).binding)
    other = a_decider()
    other.bindings.put(moving)
    goals = other.state.goals
    assert (moving.targets, [each.targets for each in goals.all()]) == ({"a": 4, "b": 1}, [{"b": 4}])
