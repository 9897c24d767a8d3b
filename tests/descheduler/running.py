"""Waiting for a descheduler that runs as a process."""

from tests.support.processes import eventually


def await_rounds(descheduler, count=3):
    """Something that has not happened by then was passed over, not merely late."""

    def rounds():
        return descheduler.metric("moorage_descheduler_rounds_total")

    goal = eventually(lambda: [rounds()], timeout=60)[0] + count
    eventually(lambda: rounds() >= goal, timeout=60)
