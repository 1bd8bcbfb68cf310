"""The threads that touch the disk, so that a slow one never holds up intake."""

from __future__ import annotations

import logging
import os
import shutil
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from robot_annotate.core.config import RecordingConfig

logger = logging.getLogger(__name__)

MAX_SIGNAL_BYTES = 128 << 20
"""Of the queue for signals and commands: minutes of a usual robot's."""
_OFFLINE_QUEUED_BYTES = 48 << 20
_STALLED_S = 1.0
_RESERVE_SHARE = 0.05
"""On a small disk, the reserve is at most this share of it."""


@dataclass(slots=True)
class Queue:
    """Jobs that wait for the disk, each with the bytes that it holds."""

    limit: int
    size: int = 0
    jobs: deque[tuple[Callable[[], object], int]] = field(default_factory=deque)

    @property
    def room(self) -> int:
        """The bytes left before the limit; negative past it."""
        return self.limit - self.size


class Disk:
    """Runs jobs on one output folder, from two queues.

    A job in `large` runs only when `signals` is empty. Live, a caller looks at a queue's `room`
    and leaves out what does not fit. Offline, the caller waits, and all jobs run in order.
    """

    def __init__(self, folder: Path, options: RecordingConfig, live: bool) -> None:
        self.folder = folder
        self.live = live
        self.signals = Queue(MAX_SIGNAL_BYTES if live else _OFFLINE_QUEUED_BYTES)
        self.large = Queue(round(options.buffer_mb * 1e6)) if live else self.signals
        self.spare_bytes = -1
        """What is free beyond the reserve; -1 until that is known."""
        self.syncer = ThreadPoolExecutor(1, "sync")
        self._writer = ThreadPoolExecutor(1, "disk")
        self._reserve_bytes = options.reserve_gb * 1e9 if live else 0
        self._trouble = ""
        self._closed = False
        self._changed = threading.Condition()
        self._busy_since: float | None = None

    @property
    def problem(self) -> str:
        """Why nothing can be written just now; empty if all is well."""
        since = self._busy_since
        if since is not None and (seconds := time.monotonic() - since) > _STALLED_S:
            return f"the disk has stalled for {seconds:.0f} s"
        return self._trouble

    def submit(self, job: Callable[[], object], size: int = 0, large: bool = False) -> None:
        """Queue a job that holds `size` bytes."""
        queue = self.large if large else self.signals
        with self._changed:
            if not self.live:
                self._changed.wait_for(lambda: queue.room > 0)
            queue.jobs.append((job, size))
            queue.size += size
        self._writer.submit(self._run_next)

    def probe_when_idle(self) -> None:
        """Have `problem` and `spare_bytes` brought up to date, unless a job is running."""
        if self._busy_since is None and not self._closed:
            self.submit(self.probe)

    def probe(self) -> str:
        """Look at the folder, and return why it cannot take more. This may block."""
        try:
            usage = shutil.disk_usage(self.folder)
        except OSError as error:
            self._trouble = f"cannot use {self.folder}: {error.strerror}; is its disk connected?"
            return self._trouble
        reserve = min(self._reserve_bytes, _RESERVE_SHARE * usage.total)
        self.spare_bytes = max(int(usage.free - reserve), 0)
        if not os.access(self.folder, os.W_OK):
            self._trouble = f"{self.folder} is read-only"
        elif not self.spare_bytes:
            self._trouble = f"the disk of {self.folder} is full ({usage.free / 1e6:.0f} MB left)"
        else:
            self._trouble = ""
        return self._trouble

    def close(self) -> None:
        """Wait for every job."""
        self._closed = True
        self._writer.shutdown()
        self.syncer.shutdown()

    def _run_next(self) -> None:
        with self._changed:
            queue = self.signals if self.signals.jobs else self.large
            job, size = queue.jobs.popleft()
        self._busy_since = time.monotonic()
        try:
            job()
        except Exception:
            logger.exception("a job on the disk failed")
        self._busy_since = None
        with self._changed:
            queue.size -= size
            self._changed.notify()
