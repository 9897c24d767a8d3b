from moorage.kube import event_series
from moorage.kube.event_series import Correlator, Occurrence, Reference


def occurrence(message="m", at=0, name="web", kind="Warning", reason="Failed"):
    return Occurrence(Reference("v1", "Pod", name), kind, reason, message, 0xABC, at)


def test_names_end_in_hexadecimal_nanoseconds_and_differ_even_when_the_clock_stands_still():
    correlator = Correlator()
    assert [correlator.observe(occurrence(message)).name for message in "aba"] == ["web.abc", "web.abd", "web.abc"]


def test_the_tenth_message_is_merged_unless_ten_quiet_minutes_have_passed():
    correlator = Correlator()
    assert [correlator.observe(occurrence(str(n))).merged for n in range(11)] == [False] * 9 + [True] * 2
    assert not correlator.observe(occurrence("other", reason="Other")).merged
    assert correlator.observe(occurrence("late", at=600)).merged
    assert not correlator.observe(occurrence("later", at=1201)).merged


def test_after_25_an_object_sends_one_event_of_a_type_in_five_minutes_with_the_full_count():
    correlator = Correlator()
    assert [correlator.observe(occurrence()) is not None for _ in range(27)] == [True] * 25 + [False] * 2
    assert correlator.observe(occurrence(kind="Normal"))
    assert correlator.observe(occurrence(name="other"))
    assert correlator.observe(occurrence(at=299)) is None
    assert correlator.observe(occurrence(at=301)).count == 29
    assert correlator.observe(occurrence(at=302)) is None


def test_only_the_most_recent_objects_are_remembered(monkeypatch):
    monkeypatch.setattr(event_series, "REMEMBERED", 2)
    correlator = Correlator()
    assert [correlator.observe(occurrence(name=name)).count for name in "abacab"] == [1, 1, 2, 1, 3, 1]
