import contextlib
import itertools
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from moorage.kube import framing
from moorage.kube.framing import Lines, Malformed

values = st.recursive(
    st.none() | st.integers() | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=5), inner, max_size=3),
    max_leaves=6,
)
cuts = st.lists(st.integers(0, 400), max_size=12)


def lines_of(stream, positions, **options):
    edges, lines = [0, *sorted(positions), None], Lines(**options)
    return [line for start, end in itertools.pairwise(edges) for line in lines.feed(stream[start:end])]


@given(st.lists(values, max_size=5), cuts, st.sampled_from([b"\n", b"\r\n", b"\n\n"]))
def test_messages_survive_being_cut_anywhere(objects, positions, newline):
    stream = b"".join(
        json.dumps({"type": "ADDED", "object": o}, ensure_ascii=False).encode() + newline for o in objects
    )
    assert [json.loads(bytes(framing.read_message(line).object)) for line in lines_of(stream, positions)] == objects


@given(st.lists(st.binary(max_size=30), max_size=8).map(b"\n".join), cuts, st.integers(1, 30))
def test_only_finished_lines_come_out_and_the_limit_holds_however_they_are_cut(stream, positions, longest):
    pieces = stream.split(b"\n")
    if max(map(len, pieces)) > longest:
        with pytest.raises(Malformed, match="longer than"):
            lines_of(stream, positions, longest=longest)
    else:
        assert lines_of(stream, positions, longest=longest) == [line for line in pieces[:-1] if line.strip()]


@given(st.integers(0, 120), st.integers(0, 6), st.binary(max_size=4) | st.sampled_from([b"[" * 5000, b'"\\', b"null"]))
def test_damage_is_either_harmless_or_reported_as_malformed(at, removed, inserted):
    def damaged(text):
        return text[:at] + inserted + text[at + removed :]

    item = b'{"metadata":{"name":"a","resourceVersion":"1"},"spec":{"x":[1]}}'
    with contextlib.suppress(Malformed):
        message = framing.read_message(damaged(b'{"type":"MODIFIED","object":%s}' % item))
        assert isinstance(framing.read_metadata(bytes(message.object)).key, str)
    with contextlib.suppress(Malformed):
        page = framing.read_page(damaged(b'{"metadata":{"resourceVersion":"2"},"items":[%s]}' % item))
        assert page.metadata.resource_version


@settings(max_examples=15)
@given(values)
def test_a_value_nested_too_deeply_leaves_its_neighbours_as_they_were(neighbour):
    near, deep = json.dumps(neighbour).encode(), b'["]\\"}",' * 30_000 + b"0" + b"]" * 30_000
    page = framing.read_page(b'{"items":[%s,%s,%s],"metadata":{"resourceVersion":"2"}}' % (near, deep, near))
    assert [json.loads(bytes(item)) for item in page.items[::2]] == [neighbour, neighbour]


def test_null_items_are_an_empty_list_but_missing_items_are_no_list():
    assert not framing.read_page(b'{"metadata":{"resourceVersion":"2"},"items":null}').items
    with pytest.raises(Malformed, match="items"):
        framing.read_page(b'{"metadata":{"resourceVersion":"2"}}')
