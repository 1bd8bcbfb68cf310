"""What a browser on the live page costs the robot, and how soon a press is acknowledged.

scripts/env scripts/isolated python bench/page.py
"""

import os
import shutil
import statistics
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

from loads import streams_by_process
from publish import keep_dds_local, publishing
from robot_annotate.core.resources import DDS_PROFILE
from side_by_side import at_most, print_targets
from trial import running, suite, watch

ROUNDS, SECONDS = 5, 3
PRESS = """async (label) => {
    const began = performance.now();
    [...document.querySelectorAll("button")].find((button) => button.textContent === label).click();
    while (document.getElementById("reply").textContent !== `✓ action ${label}`)
        await new Promise((resolve) => setTimeout(resolve, 1));
    return performance.now() - began;
}"""


def main() -> None:
    keep_dds_local()
    os.environ.setdefault("FASTRTPS_DEFAULT_PROFILES_FILE", str(DDS_PROFILE))
    added, presses = [], []
    with (
        tempfile.TemporaryDirectory(prefix="robot_annotate_bench_") as folder,
        publishing(streams_by_process("cell")) as publishers,
        running([*suite(Path(folder), []), "--port", "8790"], Path(folder, "log")) as process,
        sync_playwright() as driver,
    ):
        page = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        publishers.start(ROUNDS * (2 * SECONDS + 4) + 4)
        time.sleep(3)
        for _ in range(ROUNDS):
            alone = watch(process, 0, SECONDS)["cpu"]
            page.goto("http://127.0.0.1:8790/")
            page.wait_for_selector("#cameras canvas[data-drawn]")
            added.append(watch(process, 0, SECONDS)["cpu"] - alone)
            presses += [page.evaluate(PRESS, label) for label in ("lift", "lower", "align", "pull")]
            page.goto("about:blank")
        publishers.wait()
    print_targets(
        [
            at_most("CPU that a browser adds, % of a core", statistics.median(added), 10),
            at_most("from a press to its acknowledgement", statistics.median(presses), 100, " ms"),
        ]
    )


if __name__ == "__main__":
    main()
