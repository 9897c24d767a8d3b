"""Test a plugin or a configuration through the real decision, with no server.

    outcome = testing.decide(
        testing.binding(replicas=4),
        [testing.cluster("a", labels={"gpu": "yes"}), testing.cluster("b")],
        plugins=[NeedsGpu],
    )
    assert outcome.targets == {"a": 4}

Under pytest the fixture `moorage_scheduler` makes a `Scheduler` and closes it after the test.
"""

import contextlib
import sys
from collections.abc import Callable, Iterator
from typing import Any

from moorage.testing._objects import binding, cluster, namespace, workload
from moorage.testing._scheduler import ConfigurationError, Outcome, Scheduler, decide

__all__ = ["ConfigurationError", "Outcome", "Scheduler", "binding", "cluster", "decide", "namespace", "workload"]

# pytest loads this module through an entry point. Nothing else should have to install pytest for it.
if "pytest" in sys.modules:
    import pytest

    @pytest.fixture
    def moorage_scheduler() -> Iterator[Callable[..., Scheduler]]:
        """Takes the arguments of `moorage.testing.Scheduler`, and closes each one that it made after the test."""
        with contextlib.ExitStack() as made:

            def make(*objects: Any, **options: Any) -> Scheduler:
                return made.enter_context(Scheduler(*objects, **options))

            yield make
