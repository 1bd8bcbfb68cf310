"""Stepping through video on the review page, in a real browser."""

import pytest

import constructed_streams as streams
import footage
from robot_annotate import replay
from robot_annotate.dataset.index import Index
from robot_annotate.dataset.query import Query
from robot_annotate.web.review.server import ReviewPage
from robot_annotate.web.server import serving
from support import write_mcap

SHOWN_NUMBER = """canvas => {
  const [x, y] = [canvas.width / 2, canvas.height * 0.7];
  return Math.round((canvas.getContext("2d").getImageData(x, y, 1, 1).data[1] - 20) / 5);
}"""


@pytest.fixture
def link(tmp_path):
    """A review of video with B-frames that has lost the packet of picture 16."""
    video = footage.video("h264", b_frames=2)
    lost = [number for number, _ in footage.encoded("h264", b_frames=2)].index(16)
    rows = [row for row in range(40) if row != lost]
    video = video._replace(
        received_ns=video.received_ns[rows], payloads=[video.payloads[row] for row in rows]
    )
    joints = streams.joint_states(streams.instants(50, end=4.1))
    replay(write_mcap(tmp_path / "bag.mcap", [joints, video]), tmp_path / "episodes")
    review = ReviewPage(Index(tmp_path / "episodes"), Query(), "ada")
    with serving(review.app, "127.0.0.1", 0, next_free=False) as url:
        yield url


def test_each_step_shows_its_own_picture_or_says_why_not(link, new_page):
    page = new_page()
    page.goto(link)
    page.wait_for_selector("#views canvas[data-row='0']")

    def step(key, place):
        page.keyboard.press(key)
        canvas = page.wait_for_selector(f"#views canvas[data-row='{place}']")
        return page.text_content("#views .notice") or canvas.evaluate(SHOWN_NUMBER)

    forwards = [step("ArrowRight", place) for place in range(1, 21)]
    assert forwards[:13] + forwards[18:] == [*range(1, 14), 20, 21]
    assert all("lost" in notice for notice in forwards[13:18])
    assert [step("ArrowLeft", place) for place in range(19, 14, -1)] == forwards[18:13:-1]
    assert [step("ArrowLeft", place) for place in range(14, 0, -1)] == forwards[13::-1]
