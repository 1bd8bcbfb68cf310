"""Settles a take that has ended: from the running pipeline if it can, else from the disk."""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from pathlib import Path
from typing import Protocol

from msgspec.structs import replace

from robot_annotate.bags.bag import Bag
from robot_annotate.core.annotations import Settled
from robot_annotate.core.config import Config
from robot_annotate.core.time import SECOND
from robot_annotate.episode.reader import Episode
from robot_annotate.episode.settle import settle
from robot_annotate.record.annotator import MissedTakeError
from robot_annotate.record.stuck_threads import Abandoned, formatted, raise_in, stack_of

logger = logging.getLogger(__name__)

_ALLOWED_S = 20.0
_ALLOWED_SHARE_OF_TAKE = 0.25
"""Settling is given up after `_ALLOWED_S` and this share of the take's length."""


class Hindsight(Protocol):
    """What the recorder needs of an annotator in its own process."""

    @property
    def config(self) -> Config:
        """The config that it runs with."""

    def hindsight(self, begin_ns: int, end_ns: int) -> Callable[[], Settled]:
        """The work that settles a take. Either may raise MissedTakeError."""

    def forget_before(self, time_ns: int) -> None:
        """Say that no take that is still to be settled begins before this receive time."""

    def restart_failed_detectors(self) -> None:
        """Give the detectors that have raised another chance."""


class SettlingError(Exception):
    """A take could not be settled."""


class Settling:
    """The settling of one take, which begins as this is made.

    `written` gives the episode's folder once its signals are all in it. With `background`, the
    work runs on a thread of its own, and is given up if it takes too long.
    """

    def __init__(
        self,
        annotator: Hindsight | None,
        written: Future[Path],
        begin_ns: int,
        end_ns: int,
        background: bool,
    ) -> None:
        self._annotator, self._written, self._end_ns = annotator, written, end_ns
        self._result = Future[Settled]()
        self._allowed_s = _ALLOWED_S + _ALLOWED_SHARE_OF_TAKE * (end_ns - begin_ns) / SECOND
        self._began = time.monotonic()
        run = partial(self._run, self._ask_annotator(begin_ns, end_ns))
        self._thread = threading.Thread(target=run, name="settle", daemon=True)
        if background:
            self._thread.start()
        else:
            run()

    def poll(self) -> Settled | None:
        """The result, or None while there is none yet. Raises SettlingError if none will come."""
        if self._result.done():
            return self._result.result()
        if time.monotonic() - self._began < self._allowed_s:
            return None
        logger.error("settling has hung at:\n%s", formatted(stack_of(self._thread)))
        raise_in(self._thread, Abandoned)
        raise SettlingError(f"settling did not end within {self._allowed_s:.0f} s")

    def _ask_annotator(self, begin_ns: int, end_ns: int) -> Callable[[], Settled] | None:
        try:
            return self._annotator.hindsight(begin_ns, end_ns) if self._annotator else None
        except Exception as error:
            _log_fallback(error)
            return None

    def _run(self, hindsight: Callable[[], Settled] | None) -> None:
        try:
            self._result.set_result(self._settle(hindsight))
        except Abandoned:
            logger.debug("a settling that was given up has ended")
        except (Exception, SystemExit) as error:
            logger.exception("cannot settle the take")
            self._result.set_exception(SettlingError(f"{type(error).__name__}: {error}"))

    def _settle(self, hindsight: Callable[[], Settled] | None) -> Settled:
        if hindsight:
            try:
                return hindsight()
            except Exception as error:
                _log_fallback(error)
        episode = Episode(Bag(self._written.result()))
        config = episode.config
        if self._annotator:
            config = replace(config, detectors=self._annotator.config.detectors)
        return settle(episode, self._end_ns, config)


def _log_fallback(error: Exception) -> None:
    level = logging.DEBUG if isinstance(error, MissedTakeError) else logging.ERROR
    logger.log(level, "the take is settled from its stored messages instead", exc_info=error)
