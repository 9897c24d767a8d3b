"""The running programs serve every route, metric and label that a release did."""

import contextlib

from tests.released import endpoints, record
from tests.support.plane import eventually


def test_every_released_route_metric_and_label_remains(plane, tmp_path):
    programs = endpoints.run_programs(plane, tmp_path)
    with contextlib.suppress(AssertionError):  # the last line says what is missing
        eventually(lambda: record.read("endpoints") <= set(endpoints.offered(programs)), interval=0.5)
    record.assert_kept("endpoints", endpoints.offered(programs))
