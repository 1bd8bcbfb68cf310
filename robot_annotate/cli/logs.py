"""Sends log records to the terminal without their tracebacks, and to a file with them."""

from __future__ import annotations

import logging
import os
from io import TextIOWrapper
from logging.handlers import RotatingFileHandler
from pathlib import Path

from robot_annotate.cli.common import warn

_FILE_BYTES = 5 << 20
_DETAILED = "%(asctime)s %(process)d %(levelname)s %(name)s: %(message)s"


def log_path() -> Path:
    """The file that keeps warnings and errors with their tracebacks."""
    state = os.environ.get("XDG_STATE_HOME") or Path("~/.local/state").expanduser()
    return Path(state, "robot_annotate", "robot_annotate.log")


def start_logging(verbose: bool) -> None:
    """Configure the package's logger. `verbose` prints every record, with its traceback."""
    terminal = logging.StreamHandler() if verbose else _OneLine()
    file = _LogFile(log_path(), maxBytes=_FILE_BYTES, backupCount=1, errors="replace", delay=True)
    file.setLevel(logging.WARNING)
    logger = logging.getLogger("robot_annotate")
    logger.setLevel(logging.DEBUG if verbose else logging.WARNING)
    logger.propagate = False
    for handler in (terminal, file):
        handler.setFormatter(logging.Formatter(_DETAILED))
        logger.addHandler(handler)
    logging.raiseExceptions = verbose  # a read-only home must not fill the terminal with tracebacks


class _OneLine(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        try:
            warn(record.getMessage(), record.levelname.lower())
        except OSError:  # the terminal has gone, which must not stop a recording
            self.handleError(record)


class _LogFile(RotatingFileHandler):
    """Makes its folder only when there is something to write."""

    def _open(self) -> TextIOWrapper:
        Path(self.baseFilename).parent.mkdir(parents=True, exist_ok=True)
        return super()._open()
