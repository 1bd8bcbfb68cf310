"""Runs one function over many inputs: here, in worker processes, or on a Dask cluster."""

from __future__ import annotations

import logging
import multiprocessing
import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future, ProcessPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any, TypeVar

from tqdm import tqdm

from robot_annotate.core.errors import AnnotateError

T = TypeVar("T")
R = TypeVar("R")
_ATTEMPTS = 3
_log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Workers:
    """Where work is done. A cluster's workers must see the same files at the same paths."""

    jobs: int = 1
    scheduler: str | None = None

    def map(
        self, work: Callable[[T], R], items: Sequence[T], title: str
    ) -> Iterator[R | AnnotateError]:
        """Each result, or the error that its input caused, in order, with a progress bar."""
        alone = not self.scheduler and (self.jobs == 1 or len(items) < 2)
        results = (_guarded(work, item) for item in items) if alone else self._spread(work, items)
        hidden = True if len(items) < 2 else None  # None hides it unless there is a terminal
        yield from tqdm(results, title, len(items), disable=hidden, leave=False, delay=0.3)

    def _spread(self, work: Callable[[T], R], items: Sequence[T]) -> Iterator[R | AnnotateError]:
        done, lost = 0, 0
        while done < len(items):
            with ExitStack() as stack:
                executor, width = self._start(stack)
                pending: deque[Future[R | AnnotateError]] = deque()
                try:
                    while done < len(items):
                        # After a worker's death, go singly, to find the input that kills it.
                        ahead = 1 if lost else 4 * width
                        for item in items[done + len(pending) : done + ahead]:
                            pending.append(executor.submit(_guarded, work, item))
                        yield pending.popleft().result()
                        done, lost = done + 1, 0
                except Exception as error:
                    if (
                        not isinstance(error, BrokenExecutor)
                        and type(error).__name__ != "KilledWorker"
                    ):
                        raise
                    _log.debug("a worker died on %s", items[done], exc_info=True)
                    lost += 1
                finally:
                    for future in pending:
                        future.cancel()
            if lost == _ATTEMPTS:
                yield AnnotateError(
                    f"a worker died {lost} times on {items[done]}; is memory short?"
                )
                done, lost = done + 1, 0

    def _start(self, stack: ExitStack) -> tuple[Executor, int]:
        if not self.scheduler:
            os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
            context = multiprocessing.get_context("spawn")
            return stack.enter_context(ProcessPoolExecutor(self.jobs, context)), self.jobs
        import distributed

        try:
            client: Any = distributed.Client(self.scheduler, timeout=10, set_as_default=False)
        except (OSError, ValueError) as error:
            raise AnnotateError(
                f"cannot reach a Dask scheduler at {self.scheduler}: {error}"
            ) from None
        stack.enter_context(client)
        return client.get_executor(pure=False), max(sum(client.nthreads().values()), 2)


def _guarded(work: Callable[[T], R], item: T) -> R | AnnotateError:
    try:
        return work(item)
    except AnnotateError as error:
        _log.debug("%s failed", item, exc_info=True)
        return error
    except OSError as error:
        _log.debug("%s failed", item, exc_info=True)
        return AnnotateError(f"{error.filename or item}: {error.strerror or error}")
