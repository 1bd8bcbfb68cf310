"""Signals that share messages and are told apart by name: joints, and transforms."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from robot_annotate.core.samples import Samples, Times
from robot_annotate.signals.series import Series

Key = TypeVar("Key", bound=Hashable)
_MOST_KEYS = 4096
_MOST_ROUTES = 1024


class Slice(NamedTuple):
    """The series and the columns that hold the values of some keys."""

    series: Series
    columns: Times
    """Shape (keys, width)."""
    places: Times
    """The position of each of these keys among those that were asked for."""


class KeyedSeries(Generic[Key]):
    """A series for each key, each `width` columns wide.

    Keys that have always arrived together share one array, so that a message costs one append.
    """

    def __init__(self, width: int) -> None:
        self._width = width
        self._groups: dict[Series, list[Key]] = {}
        self._group_of: dict[Key, Series] = {}
        self._routes: dict[tuple[Key, ...], list[tuple[Series, Times | None]]] = {}
        self._slices: dict[tuple[Key, ...], list[Slice]] = {}

    def keys(self) -> list[Key]:
        """Every key so far, in order of first arrival."""
        return list(self._group_of)

    def append(self, parts: Sequence[tuple[tuple[Key, ...], Samples]]) -> None:
        """Add the samples of one step. In each part, the values hold its keys' columns in turn."""
        if len(self._routes) > _MOST_ROUTES:
            self._routes.clear()
        for keys, _ in parts:
            if keys not in self._routes:
                self._regroup(keys)
        arrivals: dict[Series, list[Samples]] = {}
        for keys, samples in parts:
            for series, columns in self._route(keys):
                values = samples.values if columns is None else samples.values[:, columns]
                part = Samples(samples.stamp_ns, samples.received_ns, values)
                arrivals.setdefault(series, []).append(part)
        for series, runs in arrivals.items():
            series.append(interleaved(runs))

    def locate(self, keys: tuple[Key, ...]) -> list[Slice]:
        """The series that hold `keys`, in their order; keys never seen are in none."""
        if keys not in self._slices:
            places: dict[Series, list[int]] = {}
            for place, key in enumerate(keys):
                if key in self._group_of:
                    places.setdefault(self._group_of[key], []).append(place)
            self._slices[keys] = [
                Slice(
                    series, self._columns(self._groups[series], (keys[p] for p in at)), np.array(at)
                )
                for series, at in places.items()
            ]
        return self._slices[keys]

    def forget(self, before_ns: int) -> None:
        """Drop old samples from every series."""
        for series in self._groups:
            series.forget(before_ns)

    def _columns(self, among: Sequence[Key], keys: Iterable[Key]) -> Times:
        index = {key: place for place, key in enumerate(among)}
        firsts = np.array([index[key] * self._width for key in keys], np.int64)
        return firsts[:, None] + np.arange(self._width)

    def _route(self, keys: tuple[Key, ...]) -> list[tuple[Series, Times | None]]:
        if keys not in self._routes:
            self._routes[keys] = [
                (
                    series,
                    None
                    if (members := self._groups[series]) == list(keys)
                    else self._columns(keys, members).ravel(),
                )
                for series in self._touched(keys)
            ]
        return self._routes[keys]

    def _touched(self, keys: tuple[Key, ...]) -> list[Series]:
        return list(dict.fromkeys(self._group_of[key] for key in keys if key in self._group_of))

    def _regroup(self, keys: tuple[Key, ...]) -> None:
        """Split every group that `keys` covers only in part, and start one for the new keys."""
        present = set(keys)
        for series in self._touched(keys):
            members = self._groups[series]
            if not present.issuperset(members):
                del self._groups[series]
                for inside in (True, False):
                    half = [key for key in members if (key in present) == inside]
                    columns = self._columns(members, half).ravel().tolist()
                    self._add_group(series.copy_columns(columns), half)
        new = [key for key in dict.fromkeys(keys) if key not in self._group_of]
        if new and len(self._group_of) < _MOST_KEYS:
            self._add_group(Series(len(new) * self._width), new)

    def _add_group(self, series: Series, keys: list[Key]) -> None:
        self._groups[series] = keys
        self._group_of.update(dict.fromkeys(keys, series))
        self._routes.clear()
        self._slices.clear()


def interleaved(runs: Sequence[Samples]) -> Samples:
    """Runs of one signal as one run, in receive order."""
    if len(runs) == 1:
        return runs[0]
    whole = Samples(*(np.concatenate(arrays) for arrays in zip(*runs, strict=True)))
    return whole.select(np.lexsort((whole.stamp_ns, whole.received_ns)))
