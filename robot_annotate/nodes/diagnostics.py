"""Encodes the status as a message for /diagnostics."""

from __future__ import annotations

from typing import Any

from robot_annotate.codec.own_messages import encode
from robot_annotate.core.status import Status

TYPE = "diagnostic_msgs/msg/DiagnosticArray"
_OK, _WARN, _ERROR = range(3)


def encode_diagnostics(status: Status, node_name: str) -> bytes:
    """One entry for the recorder, and one for each stream that is required or in trouble."""

    def entry(name: str, level: int, message: str, **values: object) -> dict[str, Any]:
        pairs = [{"key": key, "value": str(value)} for key, value in values.items()]
        fields = {"level": level, "message": message, "values": pairs, "hardware_id": ""}
        return {"name": f"{node_name}: {name}", **fields}

    level = _ERROR if status.state == "error" else _WARN if status.problems else _OK
    summary = "; ".join((status.state, *status.problems))
    entries = [entry("recorder", level, summary, disk_minutes_left=round(status.disk_minutes_left))]
    entries += (
        entry(
            stream.topic,
            _OK if stream.state == "ok" else _WARN if stream.state == "frozen" else _ERROR,
            stream.problem or stream.state,
            rate_hz=round(stream.rate_hz, 1),
            lost=stream.lost if stream.lost >= 0 else "unknown",
            overflow=stream.overflow,
        )
        for stream in status.streams
        if stream.required or stream.lost > 0 or stream.overflow
    )
    return encode(TYPE, {"stamp_ns": status.stamp_ns, "status": entries})
