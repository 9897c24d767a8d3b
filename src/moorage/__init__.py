"""Moorage's API for plugin authors. With its modules `app`, `placing` and `testing`, it is all that is public.

Each name is imported when it is first used, so that `moorage --help` does not wait for numpy.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from moorage._public import (
        NO_OPINION,
        SKIP,
        Affinity,
        Args,
        Binding,
        Bounds,
        Candidate,
        Candidates,
        Cluster,
        Cycle,
        Duration,
        Estimate,
        Excess,
        Flavor,
        Fleet,
        Handle,
        Hold,
        Ints,
        Kinds,
        LabelSelector,
        Limit,
        Mask,
        Metadata,
        MoveRules,
        Namespaces,
        Owed,
        Placement,
        Plugin,
        Preempt,
        Quantity,
        Queue,
        Queues,
        Refusal,
        Relocate,
        SchedulingError,
        Skip,
        SpreadConstraint,
        Strategy,
        Trials,
        Unschedulable,
        Victim,
    )

__all__ = [
    "NO_OPINION",
    "SKIP",
    "Affinity",
    "Args",
    "Binding",
    "Bounds",
    "Candidate",
    "Candidates",
    "Cluster",
    "Cycle",
    "Duration",
    "Estimate",
    "Excess",
    "Flavor",
    "Fleet",
    "Handle",
    "Hold",
    "Ints",
    "Kinds",
    "LabelSelector",
    "Limit",
    "Mask",
    "Metadata",
    "MoveRules",
    "Namespaces",
    "Owed",
    "Placement",
    "Plugin",
    "Preempt",
    "Quantity",
    "Queue",
    "Queues",
    "Refusal",
    "Relocate",
    "SchedulingError",
    "Skip",
    "SpreadConstraint",
    "Strategy",
    "Trials",
    "Unschedulable",
    "Victim",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name in ("app", "placing", "testing"):
            return importlib.import_module(f"moorage.{name}")
        if name not in __all__:
            raise AttributeError(f"module 'moorage' has no attribute {name!r}")
        value = globals()[name] = getattr(importlib.import_module("moorage._public"), name)
        return value

    def __dir__() -> list[str]:
        return __all__
