"""Run robot-annotate as if on a slower disk: python bench/slow_disk.py BYTES_PER_SECOND VERB...

Each write blocks until a disk of that speed would have taken it.
"""

import os
import sys
import time

from robot_annotate.cli import main


def throttle(bytes_per_second: float) -> None:
    write = os.pwritev

    def slow_write(*arguments: object) -> int:
        began = time.monotonic()
        written = write(*arguments)
        time.sleep(max(began + written / bytes_per_second - time.monotonic(), 0))
        return written

    os.pwritev = slow_write


if __name__ == "__main__":
    throttle(float(sys.argv.pop(1)))
    main()
