"""Rendered cameras, and what the renderer knows about each frame. Needs OpenGL (MUJOCO_GL)."""

from __future__ import annotations

import io
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import mujoco
import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy.spatial.transform import Rotation

from sim.bag import Stamps, Stream, header, message, serialize, stamp_ns
from sim.drivers import Driver
from sim.publishers import static_transforms
from sim.rig import STEP, Trace
from sim.scene import Array, Scene

SUPERSAMPLING = 2
OBJECT_GROUP, MARKER_GROUP = 1, 3  # MuJoCo geom groups; all else that is visible is in group 0
_LINK_TO_OPTICAL = Rotation.from_quat([-0.5, 0.5, -0.5, 0.5])


@dataclass(frozen=True)
class Camera:
    """A camera on the table or on the flange; vectors are in that frame."""

    name: str
    on_wrist: bool
    position: tuple[float, float, float]
    looks_at: tuple[float, float, float]
    up: tuple[float, float, float]
    size: tuple[int, int]  # width, height
    focal_px: float
    rate_hz: float
    k1: float = 0.0  # radial distortion

    @property
    def optical_frame(self) -> str:
        """The frame of its images."""
        return f"{self.name}_optical_frame"

    @property
    def rendered_focal_px(self) -> float:
        """The renderer's focal length. A distorting lens is rendered wider, and then warped."""
        return self.focal_px * SUPERSAMPLING * (0.85 if self.k1 else 1.0)

    def axes(self) -> Array:
        """The optical frame's axes (right, down, ahead) as columns."""
        ahead = np.subtract(self.looks_at, self.position)
        right = np.cross(ahead, self.up)
        axes: Array = np.column_stack([right, np.cross(ahead, right), ahead])
        return axes / np.linalg.norm(axes, axis=0)

    def xml(self) -> str:
        """The MuJoCo camera."""
        right, down, _ = self.axes().T
        fovy = np.degrees(2 * np.arctan(self.size[1] * SUPERSAMPLING / 2 / self.rendered_focal_px))
        pos, xyaxes = (" ".join(map(str, v)) for v in (self.position, [*right, *-down]))
        return f'<camera name="{self.name}" pos="{pos}" xyaxes="{xyaxes}" fovy="{fovy}"/>'

    def info(self, stamp: int) -> Any:
        """Its sensor_msgs/CameraInfo."""
        (width, height), f = self.size, self.focal_px
        k = np.array([[f, 0, (width - 1) / 2], [0, f, (height - 1) / 2], [0, 0, 1]])
        return message(
            "sensor_msgs/CameraInfo",
            header=header(stamp, self.optical_frame),
            height=height,
            width=width,
            distortion_model="plumb_bob",
            d=np.array([self.k1, 0, 0, 0, 0]),
            k=k.ravel(),
            r=np.eye(3).ravel(),
            p=np.column_stack([k, np.zeros(3)]).ravel(),
            binning_x=0,
            binning_y=0,
            roi=message("sensor_msgs/RegionOfInterest", 0, 0, 0, 0, False),
        )


SCENE = Camera(
    "scene_camera", False, (1.3, -0.62, 0.66), (0.34, 0.03, 0.23), (0, 0, 1), (640, 480), 640, 10
)
WRIST = Camera(
    "wrist_camera", True, (0.075, 0, 0.045), (0.025, 0, 0.2), (1, 0, 0), (320, 240), 230, 10
)
DEPTH = replace(SCENE, name="depth_camera", size=(160, 120), focal_px=160, rate_hz=2)
CAMERAS = (SCENE, replace(WRIST, k1=-0.08), DEPTH)


def furnished(scene: Scene) -> Scene:
    """`scene` with a room to look at, the cameras, and an unseen marker at each tool point."""
    fixed, on_wrist = ("".join(c.xml() for c in CAMERAS if c.on_wrist == w) for w in (False, True))
    housing = '<geom class="housing" type="box" pos=".058 0 .022" size=".03 .022 .011"/>'
    scenery = Path(__file__).with_name("scenery.xml").read_text()
    marker = f'<geom name="marker" size=".002" group="{MARKER_GROUP}"/>'
    return replace(
        scene,
        scenery=f"{scenery}<worldbody>{fixed}</worldbody>",
        wrist_mount=on_wrist + housing + marker,
    )


def frame_rows(trace: Trace, rate_hz: float, first: int = 20) -> Stamps:
    """The rows at which a sensor takes a frame."""
    return np.arange(first, len(trace), 1 / (rate_hz * STEP)).astype(np.int64)


class Film:
    """One camera's view of a finished trace."""

    def __init__(self, camera: Camera, scene: Scene, trace: Trace, driver: Driver) -> None:
        """Film `trace`, which was run in `scene`."""
        self.camera, self.trace, self.driver = camera, trace, driver
        self.rows = frame_rows(trace, camera.rate_hz)
        self.model = furnished(scene).compile()
        self.model.geom("marker").pos[2] = driver.tool_offset_m
        self.model.geom("marker").sameframe = 0
        self._data = mujoco.MjData(self.model)
        self._source = self._lens()

    def colour(self) -> list[Stream]:
        """JPEG images, their calibration and the camera's transforms."""
        images = []
        with self._renderer() as renderer:
            for row in self.rows:
                image = Image.fromarray(self._render(renderer, row)).reduce(SUPERSAMPLING)
                jpeg = io.BytesIO()
                # Restart markers keep still regions byte-identical, so the bag compresses well.
                image.save(jpeg, "JPEG", quality=70, restart_marker_blocks=5)
                images.append(("jpeg", np.frombuffer(jpeg.getvalue(), np.uint8)))
        return self._streams("image_raw/compressed", "sensor_msgs/CompressedImage", images)

    def depth(self) -> list[Stream]:
        """As `colour`, with depth in millimetres."""
        (width, height), images = self.camera.size, []
        with self._renderer() as renderer:
            renderer.enable_depth_rendering()
            for row in self.rows:
                metres = self._render(renderer, row)
                metres = metres.reshape(height, SUPERSAMPLING, width, SUPERSAMPLING)
                # As on a real depth camera, a pixel across an edge has no reading.
                valid = np.ptp(metres, axis=(1, 3)) < 0.05
                pixels = (metres.mean(axis=(1, 3)) * valid * 1000).round().astype("<u2")
                images.append((height, width, "16UC1", 0, 2 * width, pixels.view(np.uint8).ravel()))
        return self._streams("image_raw", "sensor_msgs/Image", images)

    def truth(self) -> list[dict[str, Any]]:
        """For each frame, where the renderer drew the tool frame's origin and the object.

        Pixel centres are at whole numbers. A box is left, top, right, bottom, cut to the image.
        All but `visible_box_px` see through whatever is in the way. None means out of view.
        """
        frames = []
        marker = self.model.geom("marker").id
        parts = np.flatnonzero(self.model.geom_group == OBJECT_GROUP)
        with self._renderer() as renderer:
            renderer.enable_segmentation_rendering()
            for row in self.rows:
                tool, alone, seen = (
                    self._render(renderer, row, groups)[..., 0]
                    for groups in ([MARKER_GROUP], [OBJECT_GROUP], [0, OBJECT_GROUP])
                )
                frames.append(
                    {
                        "camera": self.camera.name,
                        "stamp_ns": int(stamp_ns(row)),
                        "tool_px": _centre(tool == marker),
                        "box_px": _box(np.isin(alone, parts)),
                        "visible_box_px": _box(np.isin(seen, parts)),
                        "object_position_m": self.trace["object_position"][row].tolist(),
                        "object_xyzw": np.roll(self.trace["object_quaternion"][row], -1).tolist(),
                    }
                )
        return frames

    def _renderer(self) -> mujoco.Renderer:
        width, height = self.camera.size
        return mujoco.Renderer(self.model, height * SUPERSAMPLING, width * SUPERSAMPLING)

    def _render(
        self, renderer: mujoco.Renderer, row: int, groups: list[int] | None = None
    ) -> NDArray[Any]:
        self._data.qpos[:] = self.trace.qpos[row]
        mujoco.mj_fwdPosition(self.model, self._data)
        shown = mujoco.MjvOption()
        shown.geomgroup[:] = np.isin(range(len(shown.geomgroup)), groups or [0, OBJECT_GROUP])
        renderer.update_scene(self._data, self.camera.name, shown)
        renderer.scene.flags[mujoco.mjtRndFlag.mjRND_SHADOW] = groups is None
        image: NDArray[Any] = renderer.render()[self._source]
        return image

    def _lens(self) -> tuple[Any, ...]:
        """For each pixel of the distorted image, the row and column of the rendered one."""
        camera = self.camera
        if not camera.k1:
            return (...,)
        shape = np.array(camera.size[::-1]) * SUPERSAMPLING
        centre = (shape[:, None, None] - 1) / 2
        ideal = distorted = (np.indices(shape.tolist()) - centre) / (
            camera.focal_px * SUPERSAMPLING
        )
        for _ in range(20):
            ideal = distorted / (1 + camera.k1 * (ideal**2).sum(axis=0))
        return tuple(np.round(ideal * camera.rendered_focal_px + centre).astype(int))

    def _streams(self, topic: str, msgtype: str, images: list[Any]) -> list[Stream]:
        camera, stamps = self.camera, stamp_ns(self.rows)
        payloads = [
            serialize(message(msgtype, header(stamp, camera.optical_frame), *fields))
            for stamp, fields in zip(stamps.tolist(), images, strict=True)
        ]
        infos = [serialize(camera.info(stamp)) for stamp in stamps.tolist()]
        received = stamps + 30_000_000
        return [
            self._transforms(),
            Stream(f"/{camera.name}/camera_info", "sensor_msgs/CameraInfo", received, infos),
            Stream(f"/{camera.name}/{topic}", msgtype, received, payloads),
        ]

    def _transforms(self) -> Stream:
        camera, driver = self.camera, self.driver
        parent, position = driver.base_frame, np.array(camera.position)
        if camera.on_wrist:
            parent, position = driver.tool_frame, position - (0, 0, driver.tool_offset_m)
        link, turn = f"{camera.name}_link", Rotation.from_matrix(camera.axes())
        return static_transforms(
            [
                (parent, link, position, (turn * _LINK_TO_OPTICAL.inv()).as_quat()),
                (link, camera.optical_frame, (0, 0, 0), _LINK_TO_OPTICAL.as_quat()),
            ]
        )


def _centre(mask: NDArray[np.bool_]) -> list[float] | None:
    """The middle of a blob that lies wholly in view."""
    if not mask.any() or mask[[0, -1]].any() or mask[:, [0, -1]].any():
        return None
    return [float((axis.mean() + 0.5) / SUPERSAMPLING - 0.5) for axis in np.nonzero(mask)[::-1]]


def _box(mask: NDArray[np.bool_]) -> list[float] | None:
    rows, columns = np.nonzero(mask)
    if not len(rows):
        return None
    edges = (columns.min(), rows.min(), columns.max() + 1, rows.max() + 1)
    return [float(edge / SUPERSAMPLING - 0.5) for edge in edges]
