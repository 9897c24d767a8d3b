"""The model nodes of the whole fleet as one table, with an entry for each run of equal nodes."""

import copy
from collections.abc import Mapping, Sequence

import numpy as np

from moorage.api.cluster import ModelNodes
from moorage.state import arrays, packing
from moorage.state.arrays import Ints

_UNUSED = ModelNodes(0, {})


class NodeTable:
    def __init__(self, runs_by_row: Sequence[Sequence[ModelNodes]]) -> None:
        self._runs: list[ModelNodes] = []
        self._entries: list[Sequence[int]] = []
        for runs in runs_by_row:
            self._entries.append(range(len(self._runs), len(self._runs) + len(runs)))
            self._runs += runs
        self._spare: list[int] = []
        self._rows = np.repeat(np.arange(len(runs_by_row)), [len(runs) for runs in runs_by_row])
        self._counts = np.array([run.count for run in self._runs], np.int64)
        self._capacity: dict[str, Ints] = {}

    def copy(self) -> "NodeTable":
        other = NodeTable(())
        vars(other).update({name: copy.copy(value) for name, value in vars(self).items()})
        other._capacity = {resource: column.copy() for resource, column in self._capacity.items()}
        return other

    def pods_that_fit(self, needs: Mapping[str, int]) -> Ints:
        """For each cluster, how many pods with these needs its nodes can take."""
        fit = self._column("pods") if "pods" in needs else np.full(len(self._runs), packing.MOST_PODS)
        for name, amount in needs.items():
            if name not in self._capacity and not fit.any():
                break  # Each new column costs a pass over all nodes.
            if name != "pods":
                fit = np.minimum(fit, arrays.how_many_fit(self._column(name), amount))
        # Summed as floats, which are exact far beyond any count of replicas.
        return np.bincount(self._rows, fit * self._counts, len(self._entries)).astype(np.int64)

    def replace(self, row: int, runs: Sequence[ModelNodes]) -> None:
        self._entries[row] = entries = list(self._entries[row])  # Copies of the table share the old one.
        while len(entries) > len(runs):
            self._spare.append(entries.pop())
            self._write(self._spare[-1], row, _UNUSED)
        while len(entries) < len(runs):
            if not self._spare:
                self._grow()
            entries.append(self._spare.pop())
            self._rows[entries[-1]] = row
        for entry, run in zip(entries, runs, strict=True):
            if self._runs[entry] != run:
                self._write(entry, row, run)

    def _column(self, resource: str) -> Ints:
        column = self._capacity.get(resource)
        if column is None:
            column = np.array([arrays.clamp(run.capacity.get(resource, 0)) for run in self._runs], np.int64)
            self._capacity[resource] = column
        return column

    def _write(self, entry: int, row: int, run: ModelNodes) -> None:
        self._runs[entry], self._rows[entry], self._counts[entry] = run, row, run.count
        for resource, column in self._capacity.items():
            column[entry] = arrays.clamp(run.capacity.get(resource, 0))

    def _grow(self) -> None:
        size, more = len(self._runs), len(self._runs) // 4 + 16
        self._runs += [_UNUSED] * more
        self._spare += range(size, size + more)
        self._rows, self._counts = np.pad(self._rows, (0, more)), np.pad(self._counts, (0, more))
        self._capacity = {resource: np.pad(column, (0, more)) for resource, column in self._capacity.items()}
