import fcntl
import shutil
import subprocess
from functools import partial

import pytest

pytest.importorskip("rclpy", reason="needs ROS; use scripts/test")

from cell import image, is_run_of, wrench
from robot_annotate.episode.marker import NAME
from support import cli, stored, until


@pytest.fixture
def small_disk(tmp_path):
    (folder := tmp_path / "disk").mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=40m", "none", folder]).returncode:
        pytest.skip("needs permission to mount a tmpfs")
    yield folder
    subprocess.run(["umount", "--lazy", folder])


def test_kills_lose_no_acknowledged_command_and_the_next_start_recovers(cell):
    force = cell.drive("/wrench", wrench, 500)
    killed = set()

    def subscribers():
        found = cell.node.get_subscriptions_info_by_topic("/annotate/typed_command")
        return {bytes(each.endpoint_gid) for each in found}

    for take in range(3):
        suite = cell.run()
        suite.says("ready")
        cell.hears("/wrench")
        # A process that was killed stays on the graph for a time that depends on the middleware.
        killed.update(until(lambda: subscribers() - killed))
        cell.send(f"start take {take}")
        force.flow(40 * take)
        cell.send("note last words")
        suite.kill()
        suite.wait()
    cell.run().says("recovered the interrupted episode")
    for take, episode in enumerate(cell.episodes()):
        assert (episode.instruction, episode.tags[-1].text) == (f"take {take}", "last words")
        assert episode.ending.reason == "interrupted" and not episode.warnings
        assert is_run_of(stored(episode.path)["/wrench"], force.sent)
        assert (episode.path / "episode_0.mcap.damaged").exists()
    assert take == 2


def test_acknowledged_commands_outlive_the_data_that_a_power_cut_takes(cell):
    cell.drive("/wrench", wrench, 100)
    suite = cell.run()
    cell.hears("/wrench")
    cell.send("start kept")
    suite.kill()
    suite.wait()
    (file,) = cell.output.glob("*/*.mcap")
    file.write_bytes(file.read_bytes()[:20])
    cli("recover", cell.output)
    assert cell.episodes()[0].instruction == "kept" and not (file.parent / NAME).exists()


def test_two_recorders_share_a_folder_and_leave_each_other_alone(cell):
    force = cell.drive("/wrench", wrench, 100)
    first = cell.run("--start")
    first.says("recording 2")
    second = cell.run("--start", "--ros-args", "-r", "__ns:=/second")
    second.says("recording 2")
    assert "0 of 2" in cli("recover", cell.output).stdout
    force.flow()
    first.interrupt(), second.interrupt()
    takes = [stored(episode.path)["/wrench"] for episode in cell.episodes()]
    assert len(takes) == 2 and all(is_run_of(take, force.sent) for take in takes)


def test_a_disk_that_fills_ends_the_episode_cleanly(cell, small_disk):
    camera = cell.drive("/camera/image_raw", partial(image, size=300), 30)
    (small_disk / "ballast").write_bytes(bytes(28 << 20))
    suite = cell.run("--start", output=small_disk)
    assert "full" in cell.status(lambda s: s.state == "error").problems[0]
    assert "full" in cell.send("start", accepted=False).message
    assert any(status.disk_minutes_left >= 0 for status in cell.statuses)
    (small_disk / "ballast").unlink()
    until(lambda: not list(small_disk.glob(f"*/{NAME}")))
    cell.status(lambda s: s.disk_minutes_left > 0)
    cell.send("start")
    suite.interrupt(1)
    full = cell.episodes(small_disk)[0]
    assert full.ending.reason == "disk" and not full.warnings
    assert is_run_of(stored(full.path)["/camera/image_raw"], camera.sent)


def test_a_read_only_disk_refuses_to_start(cell, small_disk):
    subprocess.run(["mount", "-o", "remount,ro", small_disk], check=True)
    cell.run(output=small_disk)
    assert "read-only" in cell.send("start", accepted=False).message
    assert "Read-only" in cell.send("force-start", accepted=False).message


def test_a_disk_that_is_unplugged_is_noticed(cell):
    cell.drive("/wrench", wrench, 100)
    suite = cell.run("--start")
    suite.says("recording 2")
    shutil.rmtree(cell.output)
    assert "connected" in " ".join(cell.status(lambda s: s.state == "error").problems)
    suite.interrupt(1)


def test_a_stalled_disk_is_shown_and_loses_nothing(cell):
    force = cell.drive("/wrench", wrench, 500)
    suite = cell.run(config="recording: {required: []}")
    cell.hears("/wrench")
    cell.send("start")
    cell.send("stop")
    # The disk's one thread blocks on this lock, as it would on a device that hangs.
    with (next(cell.output.iterdir()) / "edits.jsonl").open("w") as journal:
        fcntl.flock(journal, fcntl.LOCK_EX)
        lines = cell.publisher("/annotate/command", "std_msgs/msg/String")
        until(lines.get_subscription_count)
        for line in ("outcome success", "force-start"):
            lines.publish(lines.msg_type(data=line))
        cell.status(lambda s: s.state == "recording" and "stalled for 5 s" in " ".join(s.problems))
        stalled = len(force.sent)
    cell.send("stop")
    suite.interrupt()
    first, second = cell.episodes()
    take = stored(second.path)["/wrench"]
    assert first.outcome and is_run_of(take, force.sent) and force.sent[stalled - 500] in take
