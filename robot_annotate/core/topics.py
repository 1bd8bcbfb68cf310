"""The message types that the pipeline understands, and the product's own topics."""

IMAGE = "sensor_msgs/msg/Image"
COMPRESSED_IMAGE = "sensor_msgs/msg/CompressedImage"
COMPRESSED_VIDEO = "foxglove_msgs/msg/CompressedVideo"
FFMPEG_PACKET = "ffmpeg_image_transport_msgs/msg/FFMPEGPacket"
CAMERA_INFO = "sensor_msgs/msg/CameraInfo"
POINT_CLOUD = "sensor_msgs/msg/PointCloud2"
LASER_SCAN = "sensor_msgs/msg/LaserScan"
JOINT_STATE = "sensor_msgs/msg/JointState"
WRENCH = "geometry_msgs/msg/WrenchStamped"
TF = "tf2_msgs/msg/TFMessage"
STRING = "std_msgs/msg/String"

VIDEO_TYPES = (COMPRESSED_IMAGE, COMPRESSED_VIDEO, FFMPEG_PACKET)
"""The types that can carry video. A CompressedImage's format says whether it does."""
CAMERA_TYPES = (IMAGE, *VIDEO_TYPES)
"""Each begins with a stamp and a frame id, laid out as in std_msgs/Header."""
LIDAR_TYPES = (POINT_CLOUD, LASER_SCAN)
ARRAY_TYPES = tuple(
    f"std_msgs/msg/Float{bits}{shape}" for bits in (32, 64) for shape in ("", "MultiArray")
)
"""Unstamped numbers: gripper commands and tactile arrays."""
SENSOR_TYPES = (*CAMERA_TYPES, CAMERA_INFO, *LIDAR_TYPES, JOINT_STATE, WRENCH, TF)
DETECTION_TYPES = ("vision_msgs/msg/Detection2DArray", "vision_msgs/msg/Detection3DArray")
READ_TYPES = (*SENSOR_TYPES, *DETECTION_TYPES)
"""What the pipeline reads without being told to."""

PREFIX = "/annotate/"
COMMAND = "/annotate/command"
TYPED_COMMAND = "/annotate/typed_command"
STATUS = "/annotate/status"
EVENTS = "/annotate/events"
FRAMES = "/annotate/frames"
SEGMENTS = "/annotate/segments"
TAGS = "/annotate/tags"
INCIDENTS = "/annotate/incidents"
SETUP = "/annotate/setup"
MODEL = "/annotate/model"
LABELS = "/annotate/labels"
SETTLED = "/annotate/settled"
SETTLED_EVENTS = "/annotate/settled_events"
SETTLED_SEGMENTS = "/annotate/settled_segments"

OWN_TYPES = {
    COMMAND: STRING,
    TYPED_COMMAND: "robot_annotate/msg/Command",
    STATUS: "robot_annotate/msg/Status",
    EVENTS: "robot_annotate/msg/Event",
    FRAMES: "robot_annotate/msg/Frame",
    SEGMENTS: "robot_annotate/msg/Segment",
    TAGS: "robot_annotate/msg/Tag",
    INCIDENTS: "robot_annotate/msg/Incident",
    SETUP: "robot_annotate/msg/Document",
    MODEL: "robot_annotate/msg/Document",
    LABELS: "robot_annotate/msg/Document",
    SETTLED: "robot_annotate/msg/Document",
    SETTLED_EVENTS: "robot_annotate/msg/Event",
    SETTLED_SEGMENTS: "robot_annotate/msg/Segment",
}
COMMANDS = (COMMAND, TYPED_COMMAND)
DERIVED = (SETUP, EVENTS, FRAMES, SEGMENTS, INCIDENTS, MODEL, LABELS)
"""What the annotator gives the recorder."""


def own_name(topic: str) -> str | None:
    """`topic` without its namespace if it is one of the product's, otherwise None."""
    name = topic[topic.rfind(PREFIX) :]
    return name if name in OWN_TYPES else None


def is_own(topic: str, message_type: str) -> bool:
    """Whether a topic is one of the product's, in any namespace. A name alone may be anyone's."""
    name = own_name(topic)
    return name is not None and OWN_TYPES[name] == message_type


def is_static_tf(topic: str) -> bool:
    """Whether a TFMessage topic holds static transforms."""
    return topic.endswith("tf_static")
