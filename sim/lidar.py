"""A fixed 3D LiDAR beside the table, by ray casting."""

from __future__ import annotations

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from sim.bag import Stream, header, message, serialize, stamp_ns
from sim.cameras import frame_rows, furnished
from sim.publishers import static_transforms
from sim.rig import Trace
from sim.scene import Scene

FRAME = "lidar"
RATE_HZ = 4
_POSITION = np.array([1.05, 0.0, 0.42])
_TURN = Rotation.from_euler("ZY", [np.pi, 0.42])
_SEEN_GROUPS = np.array([1, 1, 0, 0, 0, 0], np.uint8)
_FLOAT32 = 7


def scan(scene: Scene, trace: Trace, base_frame: str) -> list[Stream]:
    """Noise-free clouds of 32 beams by 72 bearings on /lidar/points, and the LiDAR's transform."""
    model = furnished(scene).compile()
    data = mujoco.MjData(model)
    beam, bearing = np.meshgrid(np.linspace(-0.4, 0.55, 32), np.linspace(-0.6, 0.6, 72))
    angles = np.column_stack([bearing.ravel(), -beam.ravel()])
    rays = Rotation.from_euler("ZY", angles).apply([1, 0, 0])
    fields = [message("sensor_msgs/PointField", a, 4 * i, _FLOAT32, 1) for i, a in enumerate("xyz")]
    rows, payloads = frame_rows(trace, RATE_HZ, first=35), []
    for row in rows.tolist():
        data.qpos[:] = trace.qpos[row]
        mujoco.mj_kinematics(model, data)
        ranges = np.array(
            [
                mujoco.mj_ray(model, data, _POSITION, ray, _SEEN_GROUPS, True, -1, None)
                for ray in _TURN.apply(rays)
            ]
        )
        points = (rays * ranges[:, None])[ranges > 0]
        points = (np.round(points * 1024) / 1024).astype("<f4")  # millimetre steps compress well
        cloud = message(
            "sensor_msgs/PointCloud2",
            header=header(stamp_ns(row), FRAME),
            height=1,
            width=len(points),
            fields=fields,
            is_bigendian=False,
            point_step=12,
            row_step=points.nbytes,
            data=points.view(np.uint8).ravel(),
            is_dense=True,
        )
        payloads.append(serialize(cloud))
    return [
        static_transforms([(base_frame, FRAME, _POSITION, _TURN.as_quat())]),
        Stream("/lidar/points", "sensor_msgs/PointCloud2", stamp_ns(rows + 15), payloads),
    ]
