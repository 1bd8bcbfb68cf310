"""The threads that touch the disk, so that a slow one never holds up intake."""

from __future__ import annotations

import os
import shutil
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

MAX_QUEUED_BYTES = 512 << 20
"""Eight seconds of two VGA cameras and a LiDAR."""
_OFFLINE_QUEUED_BYTES = 48 << 20
_STALLED_S = 1.0
_RESERVE_SHARE = 0.05


class Disk:
    """Runs jobs on one output folder, in order.

    Live, data that does not fit the queue is refused; offline, the caller waits.
    """

    def __init__(self, folder: Path, reserve_gb: float, live: bool) -> None:
        self.folder = folder
        self.live = live
        self.closed = False
        self.spare_bytes = -1
        """What is free beyond the reserve; -1 until that is known."""
        self._reserve_bytes = reserve_gb * 1e9 if live else 0
        self._trouble = ""
        self._writer = ThreadPoolExecutor(1, "disk")
        self.syncer = ThreadPoolExecutor(1, "sync")
        self._room = threading.Condition()
        self._queued_bytes = 0
        self._busy_since: float | None = None

    @property
    def problem(self) -> str:
        """Why nothing can be written just now; empty if all is well."""
        since = self._busy_since
        if since is not None and (seconds := time.monotonic() - since) > _STALLED_S:
            return f"the disk has stalled for {seconds:.0f} s"
        return self._trouble

    @property
    def idle(self) -> bool:
        """Whether no job is running."""
        return self._busy_since is None

    def submit(self, job: Callable[[], Any], size: int = 0) -> Future[Any] | None:
        """Queue a job that holds `size` bytes; None if there is no room."""
        with self._room:
            if not self.live:
                self._room.wait_for(lambda: self._queued_bytes < _OFFLINE_QUEUED_BYTES)
            elif size and self._queued_bytes > MAX_QUEUED_BYTES:
                return None
            self._queued_bytes += size
        return self._writer.submit(self._run, job, size)

    def probe(self) -> str:
        """Look at the folder, from a job; return why it cannot take more."""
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
        self.closed = True
        self._writer.shutdown()
        self.syncer.shutdown()

    def _run(self, job: Callable[[], Any], size: int) -> Any:
        self._busy_since = time.monotonic()
        try:
            return job()
        finally:
            self._busy_since = None
            with self._room:
                self._queued_bytes -= size
                self._room.notify()
