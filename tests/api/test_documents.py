import codecs
import gzip
import json

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from moorage.schema.documents import MAX_DEPTH, Fault, format_path, read_documents

CLEAN = "kind: Cluster\nmetadata:\n  name: zürich\n"
VALUE = {"kind": "Cluster", "metadata": {"name": "zürich"}}


def values(text):
    documents, faults = read_documents(text if isinstance(text, bytes) else text.encode())
    assert faults == []
    return [document.value for document in documents]


def only_fault(text):
    (fault,) = read_documents(text if isinstance(text, bytes) else text.encode())[1]
    return fault


@pytest.mark.parametrize("text", [CLEAN, json.dumps(VALUE, indent="\t", ensure_ascii=False)], ids=["yaml", "json"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_encodings_and_line_ends_do_not_change_the_value(text, newline, encoding):
    assert values(text.replace("\n", newline).encode(encoding)) == [VALUE]


@pytest.mark.parametrize(
    "text",
    [
        f"---\n# Source: chart/templates/off.yaml\n---\n{CLEAN}---\n\n--- # again\n{CLEAN}...\n",
        f"%YAML 1.1\n---\n{CLEAN}...\n%YAML 1.1\n---\n{CLEAN}",
        json.dumps(VALUE) * 2,
        f"{json.dumps(VALUE)}\n{json.dumps(VALUE, indent=2)}\n",
        f"---\n{json.dumps(VALUE)}\n---\n{CLEAN}",
        f"{{kind: Cluster, metadata: {{name: zürich}},}}\n---\n{CLEAN}",
        f"{CLEAN}---# a comment\n{CLEAN}--- \t",
        codecs.BOM_UTF8 + f"{CLEAN}---\n".encode() + codecs.BOM_UTF8 + CLEAN.encode(),
        codecs.BOM_UTF8 + CLEAN.encode() + codecs.BOM_UTF8 + f"---\n{CLEAN}".encode(),
    ],
)
def test_several_documents_are_read_and_empty_ones_dropped(text):
    assert values(text) == [VALUE, VALUE]


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("2026-01-02T03:04:05Z", "2026-01-02T03:04:05Z"),
        ("2026-01-02", "2026-01-02"),
        ("1:30", "1:30"),
        ("y", True),
        ("NO", False),
        ("'no'", "no"),
        ("nO", "nO"),
        ("~", None),
        ("010", 8),
        ("0o10", 8),
        ("08", 8),
        ("0x1F", 31),
        ("1_000", 1000),
        ("1e3", 1000),
        ("3.0", 3),
        (".5", 0.5),
        ("12e45678", "12e45678"),
        ("500m", "500m"),
        ("=", "="),
        ("<<", "<<"),
        ("!!str 12", "12"),
        ("!!int '12'", 12),
        ("!!binary aGk=", "hi"),
        ("!!python/name:os.system ''", ""),
    ],
)
def test_scalars_read_as_kubectl_reads_them(text, value):
    (document,) = values(f"value: {text}")
    assert (type(document["value"]), document["value"]) == (type(value), value)


def test_keys_become_text():
    assert values("80: a\non: b\n1.5: c") == [{"80": "a", "true": "b", "1.5": "c"}]


def test_merge_keys_apply_where_they_stand_and_the_first_source_wins():
    text = "a: &a {x: 1, z: 1}\nb: &b {x: 2, w: 2}\nafter: {<<: [*a, *b], z: 3}\nbefore: {z: 3, <<: *a}"
    (document,), _ = read_documents(text.encode())
    assert document.value["after"] == {"x": 1, "w": 2, "z": 3}
    assert document.value["before"] == {"x": 1, "z": 1}
    assert document.repeated_keys == ()


@pytest.mark.parametrize("text", ["a:\n  b: 1\n  b: 2\nb: 3", '{"a":\n{"b": 1,\n"b": 2},\n"b": 3}'])
def test_the_last_of_a_repeated_key_counts_and_is_reported(text):
    (document,), _ = read_documents(text.encode())
    assert document.value == {"a": {"b": 2}, "b": 3}
    assert document.repeated_keys == (Fault(3, "key 'b' is repeated"),)


@pytest.mark.parametrize(
    "text",
    [
        "x: 1\n---\n# note\nitems:\n- a: {}\n- b: [1]\n  c:\n    d: 2\n",
        '{"x": 1}\n\n\n{"items": [\n{"a": {}},\n{"b": [1],\n"c": {\n"d": "}"}}]}',
    ],
)
def test_a_field_knows_its_line_and_a_missing_one_that_of_its_parent(text):
    (_, document), _ = read_documents(text.encode())
    paths = [(), ("items", 0), ("items", 1, "b", 0), ("items", 1, "c", "gone"), ("items", 1, "c", "d"), ("gone",)]
    assert [document.line_of(path) for path in paths] == [4, 5, 6, 7, 8, 4]


def test_every_broken_document_is_reported_and_the_rest_are_kept():
    documents, faults = read_documents(b"a: [1\n---\nb: 2\n---\nc:\n\td: 1\n---\ne: {{ .Values.e }}\n")
    assert [document.value for document in documents] == [{"b": 2}]
    assert [fault.line for fault in faults] == [2, 6, 8]
    assert "not tabs" in faults[1].message
    assert "helm template" in faults[2].message


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("a: 1\n# café\n".encode("cp1252"), 2, "UTF-8"),
        (gzip.compress(b"a: 1"), 1, "compressed"),
        ("a:\n\xa0\xa0b: 1", 2, "no-break space"),
        ("a: é\nb: \x1b[0m", 2, "control character"),
        ("a: 1\nb: .inf", 2, "no JSON form"),
        ("a: &a [*a]", 1, "names no anchor"),
        ("a: &a 1\n---\nb: *a", 3, "names no anchor"),
        ("a: {<<: 1}", 1, "merge key"),
        ('{"a": 1 // one\n}', 1, "comments"),
        ('// note\n{\n"a": 1}', 3, "comments"),
        ("```yaml\na: 1\n```", 1, "code fence"),
        ("a:\xa01\nb: 2", 1, "no-break space"),
        ("a: 1\nb:\xa02\n\n\nc: 3", 5, "no-break space"),
        ("apiVersion:\xa0v1\nkind:\xa0Service", 1, "no-break space follows apiVersion"),
        ("labels:\n  app:\xa0web", 2, "no-break space follows app"),
        ("a:\n- name:\xa0web", 2, "no-break space follows name"),
        ("a: {app:\xa0web}", 1, "no-break space follows app"),
        ("a: 1\nreplicas\xa0: 3", 2, "no-break space follows replicas"),
        ('{"a": [1,\n2', 2, "cut short"),
        ('{"a": "x"\n"b": 2}', 2, "not valid JSON"),
        ('{"a": NaN}', 1, "invalid character at column 7"),
        ('{"a": 1}\n{"a": 1,\n}', 3, "trailing comma"),
        (r'{"a": "\ud83d is half a pair"}', 1, "hex escape"),
        ("a: 1\n---apiVersion: v1\nkind: Service", 2, "only a comment may follow"),
        ("a: 1\r---b: 2\r", 2, "only a comment may follow"),
        ("--- {a: 1}", 1, "only a comment may follow"),
        ("a: 1\n----\nb: 2", 2, "only a comment may follow"),
        ("a: 1\n...\nb: 2", 3, "document start"),
        ('{"a": 1e999}', 1, "out of range"),
    ],
)
def test_a_fault_names_its_line_and_cause(text, line, cause):
    fault = only_fault(text)
    assert fault.line == line
    assert cause in fault.message


def test_lines_and_repeats_are_found_in_json_with_tabs_and_escaped_pairs():
    (document,), _ = read_documents(b'\n\t{"a":"\\ud83d\\ude00",\n\t"b":1,\n\t"b":3.0}')
    assert (document.value, document.line, document.line_of(("b",))) == ({"a": "😀", "b": 3}, 2, 4)
    assert document.repeated_keys == (Fault(4, "key 'b' is repeated"),)


@pytest.mark.parametrize(("opening", "closing"), [("[", "]"), ('{"a":', "}"), ("{a: ", "}"), ("- ", "")])
def test_nesting_is_allowed_up_to_the_limit(opening, closing):
    assert values(opening * MAX_DEPTH + "1" + closing * MAX_DEPTH)
    for depth in (MAX_DEPTH + 1, 200_000):
        assert "levels deep" in only_fault(opening * depth + "1" + closing * depth).message


def test_aliases_cannot_nest_past_the_limit():
    chain = "".join(f"a{i + 1}: &a{i + 1} [*a{i}]\n" for i in range(MAX_DEPTH))
    assert "levels deep" in only_fault("a0: &a0 []\n" + chain).message


@pytest.mark.parametrize("seed", ["x", "x" * 100_000], ids=["short", "long"])
def test_an_alias_bomb_is_refused_once(seed):
    bomb = f"a0: &a0 {seed}\n" + "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i},' * 10}]\n" for i in range(12))
    assert "aliases expand" in only_fault(f"{bomb}---\n{bomb}").message


def test_a_small_file_cannot_stand_for_a_million_values():
    levels = "a0: &a0 x\n" + "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i},' * 10}]\n" for i in range(6))
    assert "limit of 4 MiB" in only_fault(levels).message


def test_paths_are_written_as_kubernetes_writes_them():
    assert format_path(("spec", "taints", 0, "labels", "example.com/tier")) == "spec.taints[0].labels[example.com/tier]"


JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**63) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=5), inner, max_size=3),
    max_leaves=10,
)


@settings(derandomize=True, deadline=None, max_examples=100)
@given(JSON_VALUES)
def test_what_a_library_writes_is_read_back(value):
    document = {"value": value}
    assert values(json.dumps(document)) == values(yaml.safe_dump(document, default_style='"')) == [document]


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(st.sampled_from([*"{}[]:,-?\"'&*!|>#%\n\t a1\\\0é", "<<", "---", ": ", "!!int ", "&a ", "*a"])))
def test_any_text_gives_documents_or_faults(pieces):
    documents, _ = read_documents("".join(pieces).encode())
    for document in documents:
        json.dumps(document.value, allow_nan=False)
        assert document.line_of(("a", 0)) >= document.line


def test_a_no_break_space_in_a_value_stays_text():
    (document,), faults = read_documents("a: Note:\xa0b\nc: |\n  d:\xa0e\nf:\n- 'g:\xa0h'".encode())
    assert (document.value, faults) == ({"a": "Note:\xa0b", "c": "d:\xa0e\n", "f": ["g:\xa0h"]}, [])
