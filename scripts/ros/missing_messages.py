"""Write source packages for the standard messages that this ROS lacks: missing_messages.py DIR."""

import sys
from importlib.util import find_spec
from pathlib import Path

HEADER = "std_msgs/Header header"
RESULTS = "ObjectHypothesisWithPose[] results"
FIELDS = {
    "ffmpeg_image_transport_msgs": {
        "FFMPEGPacket": [
            HEADER,
            "int32 width",
            "int32 height",
            "string encoding",
            "uint64 pts",
            "uint8 flags",
            "bool is_bigendian",
            "uint8[] data",
        ],
    },
    "foxglove_msgs": {
        "CompressedVideo": [
            "builtin_interfaces/Time timestamp",
            "string frame_id",
            "uint8[] data",
            "string format",
        ],
    },
    "tf2_msgs": {"TFMessage": ["geometry_msgs/TransformStamped[] transforms"]},
    "vision_msgs": {
        "Point2D": ["float64 x", "float64 y"],
        "Pose2D": ["Point2D position", "float64 theta"],
        "BoundingBox2D": ["Pose2D center", "float64 size_x", "float64 size_y"],
        "BoundingBox3D": ["geometry_msgs/Pose center", "geometry_msgs/Vector3 size"],
        "ObjectHypothesis": ["string class_id", "float64 score"],
        "ObjectHypothesisWithPose": [
            "ObjectHypothesis hypothesis",
            "geometry_msgs/PoseWithCovariance pose",
        ],
        "Detection2D": [HEADER, RESULTS, "BoundingBox2D bbox", "string id"],
        "Detection3D": [HEADER, RESULTS, "BoundingBox3D bbox", "string id"],
        "Detection2DArray": [HEADER, "Detection2D[] detections"],
        "Detection3DArray": [HEADER, "Detection3D[] detections"],
    },
}

MANIFEST = """\
<package format="3">
  <name>{package}</name>
  <version>0.0.0</version>
  <description>Generated from field lists.</description>
  <maintainer email="maintainers@robot-annotate.invalid">The robot_annotate project</maintainer>
  <license>Apache-2.0</license>
  <member_of_group>rosidl_interface_packages</member_of_group>
  <export><build_type>ament_cmake</build_type></export>
</package>
"""

CMAKE_LISTS = """\
cmake_minimum_required(VERSION 3.20)
project({package})
find_package(ament_cmake REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(geometry_msgs REQUIRED)
find_package(std_msgs REQUIRED)
file(GLOB messages RELATIVE "${{PROJECT_SOURCE_DIR}}" msg/*.msg)
rosidl_generate_interfaces({package} ${{messages}} DEPENDENCIES geometry_msgs std_msgs)
ament_package()
"""


def write_package(folder: Path, package: str) -> None:
    (folder / "msg").mkdir(parents=True, exist_ok=True)
    (folder / "package.xml").write_text(MANIFEST.format(package=package))
    (folder / "CMakeLists.txt").write_text(CMAKE_LISTS.format(package=package))
    for name, fields in FIELDS[package].items():
        (folder / "msg" / f"{name}.msg").write_text("\n".join(fields) + "\n")


if __name__ == "__main__":
    for package in FIELDS:
        if find_spec(package) is None:
            write_package(Path(sys.argv[1], package), package)
