"""The TF tree, looked up for many instants at once."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from robot_annotate.core.geometry import interpolated, inverted, to_matrices
from robot_annotate.core.samples import NO_SAMPLES, Floats, Mask, Samples, Times
from robot_annotate.core.time import NEVER, SECOND
from robot_annotate.signals.keyed import KeyedSeries
from robot_annotate.signals.series import Series

Edge = tuple[str, str]
"""Parent and child."""
_IDENTITY_POSE = np.array([0.0, 0, 0, 0, 0, 0, 1])
_HOLD_NS = SECOND // 2
"""How long a link from a slower publisher may stand in while the tool's own link moves on."""


class Chain(NamedTuple):
    """The way from one frame to another."""

    edges: tuple[Edge, ...]
    """The links on it that move."""
    factors: list[Floats | tuple[int, bool]]
    """In order: a fixed matrix, or an index into `edges` and whether that link is inverted."""

    def product(self, links: Floats) -> Floats:
        """The whole transform, from its moving links of shape (n, edges, 4, 4)."""
        if not self.edges:
            return np.broadcast_to(np.asarray(self.factors[0]), (len(links), 4, 4)).copy()
        matrices = (
            (inverted(links[:, factor[0]]) if factor[1] else links[:, factor[0]])
            if isinstance(factor, tuple)
            else factor
            for factor in self.factors
        )
        return reduce(np.matmul, matrices)


class TransformBuffer:
    """Static and moving transforms. Lookups never wait and never extrapolate."""

    def __init__(self) -> None:
        self._moving: KeyedSeries[Edge] = KeyedSeries(7)
        self._static: dict[Edge, Floats] = {}
        self._parents: dict[str, str] = {}
        self._seen: set[Edge] = set()
        self._chains: dict[Edge, Chain | None] = {}

    @property
    def frames(self) -> set[str]:
        """Every frame so far."""
        return {*self._parents, *self._parents.values()}

    def add_static(self, edges: Sequence[Edge], poses: Floats) -> None:
        """Set static transforms from poses of shape (edges, 7)."""
        for edge, pose, usable in zip(edges, poses, _usable(poses), strict=True):
            if usable:
                self._static[edge] = to_matrices(pose)
                self._link(edge)

    def add_moving(self, parts: Sequence[tuple[tuple[Edge, ...], Samples]]) -> None:
        """Add one step's transforms; each part's values are its edges' poses in turn."""
        clean = []
        for edges, samples in parts:
            if not self._seen.issuperset(edges):
                for edge in edges:
                    if edge not in self._seen:
                        self._link(edge)
            usable = _usable(samples.values.reshape(samples.size, -1, 7))
            if usable.all():
                clean.append((edges, samples))
                continue
            for index, edge in enumerate(edges):
                alone = samples._replace(values=samples.values[:, 7 * index : 7 * index + 7])
                clean.append(((edge,), alone.select(usable[:, index])))
        self._moving.append(clean)

    def ancestors(self, frame: str) -> list[str]:
        """`frame`, its parent, and so on up to the root of its tree."""
        line = {frame: None}
        while (frame := self._parents.get(frame, frame)) not in line:
            line[frame] = None
        return list(line)

    def chain(self, target: str, source: str) -> Chain | None:
        """How to express `source` in `target`; None if TF does not connect them."""
        if (target, source) not in self._chains:
            self._chains[target, source] = self._find_chain(target, source)
        return self._chains[target, source]

    def series_on(self, chain: Chain) -> list[Series]:
        """The series that hold a chain's moving links."""
        return [part.series for part in self._moving.locate(chain.edges)]

    def lookup(
        self,
        target: str,
        source: str,
        stamps: Times,
        max_gap_ns: int = SECOND,
        known_by: Times | int = NEVER,
    ) -> tuple[Floats, Mask]:
        """The 4x4 pose of `source` in `target` at each stamp, and which are valid (not NaN).

        Each link is interpolated by itself, as tf2 does.
        """
        chain = self.chain(target, source)
        if chain is None:
            return np.full((len(stamps), 4, 4), np.nan), np.zeros(len(stamps), bool)
        poses = np.empty((len(stamps), len(chain.edges), 7))
        poses[:] = _IDENTITY_POSE
        located = self._moving.locate(chain.edges)
        valid = np.full(len(stamps), sum(len(part.places) for part in located) == len(chain.edges))
        for series, columns, places in located:
            before, after, fraction, found = series.bracket(stamps, known_by, max_gap_ns)
            poses[:, places] = interpolated(
                before[:, columns], after[:, columns], fraction[:, None]
            )
            valid &= found
        poses[~valid] = _IDENTITY_POSE
        matrices = chain.product(to_matrices(poses))
        matrices[~valid] = np.nan
        return matrices, valid

    def poses_received(self, chain: Chain, begin_ns: int, end_ns: int) -> Samples:
        """A chain's transform, as 3x4 rows, for each sample received in [begin_ns, end_ns).

        The samples are those of the chain's last moving link. Links from other publishers take
        their newest value known by then, so that nothing waits.
        """
        located = self._moving.locate(chain.edges)
        if not located:
            return NO_SAMPLES
        leading = next(part for part in located if part.places[-1] == len(chain.edges) - 1)
        stamps, received, values = leading.series.received_between(begin_ns, end_ns)
        if not len(stamps):
            return NO_SAMPLES
        if len(located) == 1:
            poses = values[:, leading.columns]
        else:
            poses = np.empty((len(stamps), len(chain.edges), 7))
            fresh = np.ones(len(stamps), bool)
            for series, columns, places in located:
                held, known = series.latest(stamps, received, _HOLD_NS)
                poses[:, places] = held[:, columns]
                fresh &= known
            stamps, received, poses = stamps[fresh], received[fresh], poses[fresh]
        matrices = chain.product(to_matrices(poses))
        return Samples(stamps, received, matrices[:, :3].reshape(len(stamps), 12))

    def forget(self, before_ns: int) -> None:
        """Drop old samples."""
        self._moving.forget(before_ns)

    def _link(self, edge: Edge) -> None:
        self._seen.add(edge)
        self._parents[edge[1]] = edge[0]
        self._chains.clear()

    def _find_chain(self, target: str, source: str) -> Chain | None:
        up, down = self.ancestors(target), self.ancestors(source)
        common = next((frame for frame in up if frame in down), None)
        if common is None or common not in self.frames:
            return None
        links = [(child, True) for child in up[: up.index(common)]]
        links += [(child, False) for child in reversed(down[: down.index(common)])]
        edges: list[Edge] = []
        factors: list[Floats | tuple[int, bool]] = []
        for child, backwards in links:
            edge = (self._parents[child], child)
            if edge not in self._static:
                factors.append((len(edges), backwards))
                edges.append(edge)
                continue
            fixed = inverted(self._static[edge]) if backwards else self._static[edge]
            if factors and not isinstance(last := factors[-1], tuple):
                factors[-1] = last @ fixed
            else:
                factors.append(fixed)
        return Chain(tuple(edges), factors or [np.eye(4)])


def _usable(poses: Floats) -> Mask:
    """Which poses tf2 would accept: finite, with a quaternion of about unit length."""
    quaternions = poses[..., 3:]
    lengths = np.einsum("...i,...i->...", quaternions, quaternions)
    usable: Mask = (np.abs(lengths - 1.0) < 0.1) & np.isfinite(poses[..., :3].sum(axis=-1))
    return usable
