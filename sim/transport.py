"""When a driver samples, how it rounds, and when its messages arrive."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator

from sim.bag import Stamps, Stream, header, message, serialize, serialize_rows, stamp_ns
from sim.drivers import Field
from sim.rig import STEP
from sim.scene import Array


@dataclass(frozen=True)
class Transport:
    """Makes streams from the rows of a trace that is `length` rows long."""

    length: int
    delay_s: float
    rng: Generator

    def rows(self, rate_hz: float) -> Stamps:
        """The rows at which a publisher of this rate samples, from a random phase."""
        period = 1 / (rate_hz * STEP)
        return np.arange(self.rng.uniform(0, period), self.length, period).astype(np.int64)

    def arrivals(self, rows: Stamps) -> Stamps:
        """Receive times: in order, jittered, and now and then held up by a busy computer."""
        delay = self.delay_s * self.rng.lognormal(0, 0.3, len(rows))
        delay += self.rng.uniform(0, 0.02, len(rows)) * (self.rng.random(len(rows)) < 0.002)
        arrivals: Stamps = stamp_ns(rows) + (delay * 1e9).astype(np.int64)
        return np.maximum.accumulate(arrivals)

    def messages(
        self, topic: str, msgtype: str, rows: Stamps, messages: Sequence[Any], latched: bool = False
    ) -> Stream:
        """A stream of `messages`, one sent at each of `rows`."""
        payloads = [serialize(msg) for msg in messages]
        return Stream(topic, msgtype, self.arrivals(rows), payloads, latched=latched)

    def floats(
        self,
        topic: str,
        msgtype: str,
        rows: Stamps,
        values: Array,
        fields: Callable[[int, Array], Sequence[Any]],
        best_effort: bool = False,
    ) -> Stream:
        """A message at each of `rows`, whose `fields` are made from its stamp and its `values`.

        This is much faster than `messages`, but every value must go into a float64 field.
        """
        payloads = serialize_rows(
            lambda stamp, row: message(msgtype, *fields(stamp, row)), stamp_ns(rows), values
        )
        return Stream(topic, msgtype, self.arrivals(rows), payloads, best_effort=best_effort)

    def joint_states(self, topic: str, names: list[str], rows: Stamps, values: Array) -> Stream:
        """JointState messages. `values` is rows by fields (position first) by joints."""

        def fields(stamp: int, row: Array) -> list[Any]:
            arrays = [*row.reshape(-1, len(names)), np.empty(0), np.empty(0)]
            return [header(stamp, ""), names, *arrays[:3]]

        flat = values.reshape(len(rows), values.shape[1] * len(names))
        return self.floats(topic, "sensor_msgs/JointState", rows, flat, fields)


def quantise(values: Array, step: float) -> Array:
    """`values` rounded to whole steps."""
    return np.round(values / step) * step


def report(values: Array, field: Field) -> Array:
    """`values` if the driver measures them, and otherwise what it sends in their place."""
    if field == "measured":
        return values
    return np.full_like(values, np.nan if field == "nan" else 0.0)
