import datetime
import json

from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from moorage.api import history
from moorage.api.binding import HISTORY
from tests.support.objects import a_binding

NOW = datetime.datetime(2026, 1, 1, tzinfo=datetime.UTC)
WHY = history.Why(history.SCHEDULER, "Fresh", "asked")


def written(binding, targets, why=WHY):
    text = history.after(binding, targets, why, NOW)
    return replace(binding, targets=targets, verbatim=replace(binding.verbatim, history=text.encode()))


def routes(binding):
    return [(each.by, history.route(each)) for each in history.of(binding)]


def test_the_stored_form_is_read_and_written_as_documented():
    change = {
        "at": "2026-01-01T00:00:00Z",
        "by": "scheduler",
        "need": "Fresh",
        "cause": "asked",
        "from": {"a": 2},
        "to": {"b": 2},
    }
    stored = {"apiVersion": "moorage/v1alpha1", "changes": [change], "digest": 1872359741}
    assert json.loads(history.after(a_binding(targets={"a": 2}), {"b": 2}, WHY, NOW)) == stored
    binding = a_binding(targets={"b": 2}, binding_annotations={HISTORY: json.dumps(stored | {"later": "field"})})
    assert (routes(binding), HISTORY in binding.annotations) == ([("scheduler", "a=2 -> b=2")], False)


def test_only_the_last_five_changes_are_kept():
    binding = a_binding()
    for count in range(1, 9):
        binding = written(binding, {"a": count})
    assert [each.after["a"] for each in history.of(binding)] == [4, 5, 6, 7, 8]


def test_the_steps_of_one_move_are_one_change():
    binding = written(
        a_binding(targets={"a": 4}), {"a": 4, "b": 1}, history.Why("scheduler", "PlacementChanged", "edited")
    )
    for targets in ({"a": 3, "b": 2}, {"b": 4}):
        binding = written(binding, targets, history.Why("scheduler", "Move", "going on", continues=True))
    (change,) = history.of(binding)
    assert (history.route(change), change.cause, change.steps) == ("a=4 -> b=4", "edited", 3)


def test_another_controllers_change_shows_at_once_and_is_kept_by_the_next_write():
    edited = replace(written(a_binding(), {"a": 2}), targets={"c": 2})
    assert routes(edited) == [("scheduler", "no cluster -> a=2"), ("other", "a=2 -> c=2")]
    assert routes(written(edited, {"c": 3})) == [*routes(edited), ("scheduler", "c=2 -> c=3")]


def test_of_many_targets_those_that_changed_are_named_and_all_are_counted():
    for size, foreign in ((20, ", including c7=2 -> no cluster"), (5000, "")):
        everywhere = {f"c{at}": 2 for at in range(size)}
        binding = written(a_binding(targets=everywhere), everywhere := everywhere | {"new": 2})
        del (fewer := dict(everywhere))["c7"]
        sizes = [f"{count} cluster(s) with {2 * count} replica(s)" for count in (size, size + 1)]
        assert routes(replace(binding, targets=fewer)) == [
            ("scheduler", f"{sizes[0]} -> {sizes[1]}, including no cluster -> new=2"),
            ("other", f"{sizes[1]} -> {sizes[0]}{foreign}"),
        ]


def test_an_annotation_that_cannot_be_read_starts_a_new_history():
    for text in ("{", "[]", '{"apiVersion": "moorage/v9"}', "[" * 9999):
        binding = a_binding(targets={"a": 1}, binding_annotations={HISTORY: text})
        assert (routes(binding), routes(written(binding, {"a": 2}))) == ([], [("scheduler", "a=1 -> a=2")])


NAMES = st.sampled_from([f"{at}".ljust(length, "x") for at in range(12) for length in (2, 63, 253)])
STEPS = st.tuples(
    st.dictionaries(NAMES, st.integers(0, 2**31 - 1)),
    st.sampled_from(["short", "\x00" * 999, "語" * 999, None]),
    st.booleans(),
)


@given(st.lists(STEPS, max_size=8))
def test_it_stays_within_its_size_and_ends_with_the_last_write(steps):
    binding = a_binding()
    for targets, cause, continues in steps:
        if cause is None:
            binding = replace(binding, targets=targets)
        elif targets != binding.targets:
            binding = written(binding, targets, history.Why("scheduler", "Move", cause, continues))
            last = history.of(binding)[-1]
            assert len(binding.verbatim.history) <= history.MOST_BYTES < 2048
            assert last.by == "scheduler" and last.after.items() <= targets.items()
            assert (
                last.sizes[1] == history.Size(len(targets), sum(targets.values()))
                if last.sizes
                else last.after == targets
            )
