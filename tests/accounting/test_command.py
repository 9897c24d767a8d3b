"""`moorage usage` on saved records."""

import base64
import csv
import datetime
import gzip
import io
import json

import pytest

from moorage import testing
from moorage.api import usage
from moorage.api.usage import Row
from moorage.cli.main import main
from tests.accounting.test_counting import a_day
from tests.sharing.objects import GPU

FIRST = datetime.date(2026, 3, 1)
MIDNIGHT = datetime.datetime(2026, 3, 1, tzinfo=datetime.UTC).timestamp()
RANGE = "--since=2026-03-01", "--until=2026-03-02"
DAYS = (
    a_day(
        Row("lab/red", "red", "east", {"cpu": 10, GPU: 4}),
        Row("lab/blue", "blue", "west", {"cpu": 1, "memory": 8}),
        day=FIRST,
        counted=[(MIDNIGHT, MIDNIGHT + 3600), (MIDNIGHT + 3900, MIDNIGHT + 86400)],
    ),
    a_day(
        Row("lab/red", "red", "east", {"cpu": 5}),
        day=FIRST + datetime.timedelta(1),
        counted=[(MIDNIGHT + 86400, MIDNIGHT + 2 * 86400)],
    ),
    a_day(Row("lab/red", "red", "east", {"cpu": 999}), day=FIRST - datetime.timedelta(1)),
)
EAST = testing.cluster("east", labels={"moorage/price": "0.5", "gpu-price": "2"})


@pytest.fixture
def run(tmp_path, capsys):
    def run(*flags, days=DAYS, others=()):
        (tmp_path / "saved.json").write_text(json.dumps([*(usage.as_config_map(each, "1") for each in days), *others]))
        status = main(["usage", "-f", str(tmp_path / "saved.json"), *flags])
        return status, *capsys.readouterr()

    return run


def test_days_are_added_up_and_a_gap_is_shown(run):
    report = json.loads(run(*RANGE, "-o=json")[1])
    assert [(each["names"], each["hours"], each["cost"]) for each in report["lines"]] == [
        ({"queue": "lab/blue"}, {"cpu": 1, "memory": 8}, None),
        ({"queue": "lab/red"}, {"cpu": 15, GPU: 4}, None),
    ]
    assert [(each["begin"], each["end"]) for each in report["gaps"]] == [
        ("2026-03-01T01:00:00Z", "2026-03-01T01:05:00Z")
    ]
    assert "Not counted: 2026-03-01 01:00:00 to 2026-03-01 01:05:00 (5m)." in run(*RANGE)[1]


def test_the_time_since_the_last_leader_is_a_gap(run):
    [*_, last] = json.loads(run("--since=2026-03-01", "-o=json")[1])["gaps"]
    assert (last["begin"], last["end"][:10]) == (
        "2026-03-03T00:00:00Z",
        str(datetime.datetime.now(datetime.UTC).date()),
    )


def test_the_cost_is_by_each_clusters_prices_and_says_what_has_none(run):
    prices = "--price-label=moorage/price", f"--price-label={GPU}=gpu-price"
    _, out, err = run(*RANGE, "--by=department", "-o=csv", *prices, others=[EAST])
    assert list(csv.reader(io.StringIO(out))) == [
        ["department", "cpu", "memory (GiB)", GPU, "cost"],
        ["lab", "16.000000", "8.000000", "4.000000", "15.500000"],
    ]
    assert "has no price: west" in err


@pytest.mark.parametrize("name", ["=1+1", "@a", "-2", "007", "1e5", "mar-1", "true", "\t=A1"])
def test_names_stay_text_in_a_spreadsheet(run, name):
    _, out, _ = run(
        *RANGE, "--by=namespace,cluster", "-o=csv", days=[a_day(Row("q", name, "marketing", {name: 1}), day=FIRST)]
    )
    header, row = csv.reader(io.StringIO(out))
    assert (header[2][0], row[0][0], row[1]) == ("'", "'", "marketing")


@pytest.mark.parametrize("data", [b"not gzip", gzip.compress(b"{}"), gzip.compress(b" " * (33 << 20))], ids=range(3))
def test_a_record_that_cannot_be_read_is_named_and_the_others_count(run, data):
    broken = usage.as_config_map(a_day(), "1") | {"binaryData": {"record.json.gz": base64.b64encode(data).decode()}}
    status, out, err = run(*RANGE, others=[broken])
    assert (status, "lab/red" in out, f"ConfigMap {a_day().name}" in err) == (0, True, True)


@pytest.mark.parametrize(
    ("flag", "message"),
    [("--since=12h", "expected a day"), ("--by=queues", "did you mean"), ("--until=2020-01-01", "is after --until")],
)
def test_bad_flags_are_named(run, flag, message):
    status, _, err = run(flag)
    assert (status, message in err) == (2, True)


def test_without_records_it_says_how_they_come(run):
    status, _, err = run(days=(), others=[EAST])
    assert (status, "queues or preemption" in err) == (2, True)
