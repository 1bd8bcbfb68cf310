"""The TF tree, looked up for many instants at once."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from robot_annotate.core.geometry import interpolated, inverted, to_matrices
from robot_annotate.core.samples import NO_SAMPLES, Floats, Mask, Samples, Times
from robot_annotate.core.time import NEVER, SECOND
from robot_annotate.robot.frame_tree import FrameTree
from robot_annotate.signals.keyed import KeyedSeries
from robot_annotate.signals.series import Series

Edge = tuple[str, str]
"""Parent and child."""
_IDENTITY_POSE = np.array([0.0, 0, 0, 0, 0, 0, 1])
HOLD_NS = SECOND // 2
"""How long a link from a slower publisher may stand in while the tool's own link moves on."""
_MOST_PARENTS = 4
"""Of a frame that keeps changing its parent, a lookup tries the current one and so many others."""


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
        self._parents: dict[str, list[str]] = {}
        """Every parent that each frame has had, the earliest first."""
        self._heard_ns: dict[Edge, int] = {}
        """When each moving link was last received."""
        self._reparented: set[str] = set()
        self._tree: FrameTree | None = None
        self._chains: dict[Edge, list[Chain]] = {}

    @property
    def tree(self) -> FrameTree:
        """The frames and their links as they are now.

        A frame that has had several parents is under the earliest that is still being published.
        """
        if self._tree is None:
            self._tree = self._tree_of({child: self._parent(child) for child in self._parents})
        return self._tree

    @property
    def frames(self) -> frozenset[str]:
        """Every frame so far."""
        return self.tree.frames

    def add_static(self, edges: Sequence[Edge], poses: Floats) -> None:
        """Set static transforms from poses of shape (edges, 7)."""
        for edge, pose, usable in zip(edges, poses, _usable(poses), strict=True):
            if usable:
                parent, child = edge
                # A static link is never sent again, so a new one replaces the old at once.
                parents = self._parents.get(child, [])
                parents[:] = [p for p in parents if p == parent or (p, child) not in self._static]
                self._static[edge] = to_matrices(pose)
                self._link(edge)

    def add_moving(self, parts: Sequence[tuple[tuple[Edge, ...], Samples]]) -> None:
        """Add one step's transforms; each part's values are its edges' poses in turn."""
        clean = []
        for edges, samples in parts:
            if not samples.size:
                continue
            received_ns = int(samples.received_ns[-1])
            for edge in edges:
                if edge not in self._heard_ns:
                    self._link(edge)
                if received_ns > self._heard_ns.get(edge, -NEVER):
                    self._heard_ns[edge] = received_ns
            usable = _usable(samples.values.reshape(samples.size, -1, 7))
            if usable.all():
                clean.append((edges, samples))
                continue
            for index, edge in enumerate(edges):
                alone = samples._replace(values=samples.values[:, 7 * index : 7 * index + 7])
                clean.append(((edge,), alone.select(usable[:, index])))
        self._moving.append(clean)
        if self._tree and any(self._parent(c) != self._tree.parents[c] for c in self._reparented):
            self._forget_tree()

    def chain(self, target: str, source: str) -> Chain | None:
        """How to express `source` in `target`; None if TF has never connected them."""
        chains = self._chains_between(target, source)
        return chains[0] if chains else None

    def fixed(self, target: str, source: str) -> Floats | None:
        """The 4x4 pose of `source` in `target`, if only static links lie between them."""
        if target == source:
            return np.eye(4)
        chain = self.chain(target, source)
        return np.asarray(chain.factors[0]) if chain and not chain.edges else None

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

        Each link is interpolated by itself, as tf2 does. Where a frame on the way had another
        parent at the time, the way through that parent is taken.
        """
        matrices, valid = np.full((len(stamps), 4, 4), np.nan), np.zeros(len(stamps), bool)
        for chain in self._chains_between(target, source):
            poses, found = self._interpolated(chain, stamps, max_gap_ns, known_by)
            found &= ~valid
            matrices[found] = chain.product(to_matrices(poses[found]))
            valid |= found
            if valid.all():
                break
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
            matrices = chain.product(to_matrices(values[:, leading.columns]))
        else:
            matrices, fresh = self.poses_held(chain, stamps, received)
            stamps, received, matrices = stamps[fresh], received[fresh], matrices[fresh]
        return Samples(stamps, received, matrices[:, :3].reshape(len(stamps), 12))

    def poses_held(self, chain: Chain, stamps: Times, known_by: Times) -> tuple[Floats, Mask]:
        """A chain's 4x4 transform from each link's newest value, and where all were fresh."""
        poses = np.full((len(stamps), len(chain.edges), 7), _IDENTITY_POSE)
        fresh = np.ones(len(stamps), bool)
        for series, columns, places in self._moving.locate(chain.edges):
            held, known = series.latest(stamps, known_by, HOLD_NS)
            poses[:, places] = held[:, columns]
            fresh &= known
        poses[~fresh] = _IDENTITY_POSE
        return chain.product(to_matrices(poses)), fresh

    def forget(self, before_ns: int) -> None:
        """Drop old samples."""
        self._moving.forget(before_ns)

    def _interpolated(
        self, chain: Chain, stamps: Times, max_gap_ns: int, known_by: Times | int
    ) -> tuple[Floats, Mask]:
        """The poses of a chain's moving links, and the stamps at which all of them are known."""
        poses = np.empty((len(stamps), len(chain.edges), 7))
        located = self._moving.locate(chain.edges)
        valid = np.full(len(stamps), sum(len(part.places) for part in located) == len(chain.edges))
        for series, columns, places in located:
            before, after, fraction, found = series.bracket(stamps, known_by, max_gap_ns)
            poses[:, places] = interpolated(
                before[:, columns], after[:, columns], fraction[:, None]
            )
            valid &= found
        return poses, valid

    def _link(self, edge: Edge) -> None:
        parent, child = edge
        parents = self._parents.setdefault(child, [])
        if parent not in parents:
            parents.append(parent)
        if len(parents) > 1:
            self._reparented.add(child)
        self._forget_tree()

    def _forget_tree(self) -> None:
        self._tree = None
        self._chains.clear()

    def _parent(self, child: str) -> str:
        parents = self._parents[child]
        if len(parents) == 1:
            return parents[0]
        now_ns = max(self._heard_ns.values(), default=0)
        heard = {
            parent: now_ns if (parent, child) in self._static else self._heard_ns[parent, child]
            for parent in parents
        }
        recent_ns = max(heard.values()) - HOLD_NS
        return next(parent for parent in parents if heard[parent] >= recent_ns)

    def _tree_of(self, parents: dict[str, str]) -> FrameTree:
        moving = (child for child, parent in parents.items() if (parent, child) not in self._static)
        return FrameTree(parents, frozenset(moving))

    def _trees(self, target: str, source: str) -> Iterator[FrameTree]:
        """The tree as it is now, and then as it was with another parent above either frame."""
        tree = self.tree
        yield tree
        for child in dict.fromkeys(tree.ancestors(source) + tree.ancestors(target)):
            for parent in self._parents.get(child, [])[:_MOST_PARENTS]:
                if parent != tree.parents[child]:
                    yield self._tree_of({**tree.parents, child: parent})

    def _chains_between(self, target: str, source: str) -> list[Chain]:
        if (target, source) not in self._chains:
            chains = (self._chain_in(tree, target, source) for tree in self._trees(target, source))
            self._chains[target, source] = [chain for chain in chains if chain]
        return self._chains[target, source]

    def _chain_in(self, tree: FrameTree, target: str, source: str) -> Chain | None:
        route = tree.route(target, source)
        if route is None:
            return None
        links = [(child, True) for child in route.up] + [(child, False) for child in route.down]
        edges: list[Edge] = []
        factors: list[Floats | tuple[int, bool]] = []
        for child, backwards in links:
            edge = (tree.parents[child], child)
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
