"""Forward kinematics, for many joint positions at once."""

from __future__ import annotations

from functools import reduce

import numpy as np

from robot_annotate.core.geometry import inverted
from robot_annotate.core.samples import Floats
from robot_annotate.robot.urdf_paths import UrdfPath


class ForwardKinematics:
    """The pose of a path's end in its start, as a function of the joints' positions.

    Each moving joint is one factor A + B sin q + C cos q (see `Joint.motion`). The fixed
    transforms around it are multiplied into A, B and C beforehand, so that a call costs one
    matrix product for each moving joint, however many samples it has.
    """

    def __init__(self, path: UrdfPath) -> None:
        self.joints = path.joints
        terms, scales, offsets, columns, prismatic = [], [], [], [], []
        fixed = np.eye(4)
        for joint, upwards, drive in path.crossings:
            if not upwards:
                fixed = fixed @ joint.origin
            if drive:
                sign = -1.0 if upwards else 1.0
                terms.append(fixed @ joint.motion)
                scales.append(sign * drive.multiplier)
                offsets.append(sign * drive.offset)
                columns.append(self.joints.index(drive.joint))
                prismatic.append(joint.type == "prismatic")
                fixed = np.eye(4)
            if upwards:
                fixed = fixed @ inverted(joint.origin)
        if terms:
            terms[-1] = terms[-1] @ fixed
        self._fixed = fixed
        self._terms = np.reshape(terms, (-1, 3, 1, 4, 4)).swapaxes(0, 1).copy()
        self._columns = np.array(columns, np.int64)
        self._scales, self._offsets = np.array(scales)[:, None], np.array(offsets)[:, None]
        self._prismatic = np.array(prismatic, bool)[:, None]

    def poses(self, positions: Floats) -> Floats:
        """4x4 matrices, from finite positions of shape (n, len(joints))."""
        if not self.joints:
            return np.tile(self._fixed, (len(positions), 1, 1))
        travel = positions.T[self._columns] * self._scales + self._offsets
        constant, first, second = self._terms
        factors = first * np.where(self._prismatic, travel, np.sin(travel))[..., None, None]
        factors += second * np.cos(travel)[..., None, None]
        factors += constant
        return np.asarray(reduce(np.matmul, factors))
