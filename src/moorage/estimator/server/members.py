"""Whom an estimator answers for."""

from collections.abc import Collection
from typing import Protocol

import grpc

from moorage.estimator.server.member_cache import MemberCache


class Refusal(Exception):
    """A call that fails. Faults that Karmada's estimator knows keep its status, UNKNOWN, and its words."""

    def __init__(self, message: str, code: grpc.StatusCode = grpc.StatusCode.UNKNOWN) -> None:
        super().__init__(message)
        self.code = code


class NotProxied(Refusal):
    """A Pull member that the proxy has never reached. That is how most are set up, so it is no fault."""


def not_known(fault: str) -> Refusal:
    """Old news would offer nodes that have filled up, and call pods stuck that have been bound."""
    return Refusal(f"the member's state is not known: {fault}", grpc.StatusCode.FAILED_PRECONDITION)


class Members(Protocol):
    def names(self) -> Collection[str]: ...

    def cache_of(self, cluster: str) -> MemberCache:
        """Raises `Refusal` unless the cache is current."""


class OneMember:
    def __init__(self, cluster: str, cache: MemberCache) -> None:
        self._cluster, self._cache = cluster, cache

    def names(self) -> Collection[str]:
        return (self._cluster,)

    def cache_of(self, cluster: str) -> MemberCache:
        if cluster != self._cluster:
            raise Refusal(f"cluster name does not match, got: {cluster}, desire: {self._cluster}")
        if fault := self._cache.why_not_current():
            raise not_known(fault)
        return self._cache
