"""Looks into a thread that does not return, and gives up on it."""

from __future__ import annotations

import ctypes
import sys
import threading
import traceback
from types import FrameType


class Abandoned(BaseException):
    """Raised inside a thread that was given up on. No `except Exception` catches it."""


def stack_of(thread: threading.Thread) -> list[FrameType]:
    """The frames that a thread is in, innermost first."""
    innermost = sys._current_frames().get(thread.ident or 0)
    return [frame for frame, _ in traceback.walk_stack(innermost)] if innermost else []


def formatted(stack: list[FrameType]) -> str:
    """A stack as a traceback shows it."""
    return "".join(traceback.format_stack(stack[0])) if stack else ""


def raise_in(thread: threading.Thread, error: type[BaseException]) -> None:
    """Raise an exception in a thread: at once if it spins, and when it wakes if it is blocked."""
    ctypes.pythonapi.PyThreadState_SetAsyncExc(
        ctypes.c_ulong(thread.ident or 0), ctypes.py_object(error)
    )
