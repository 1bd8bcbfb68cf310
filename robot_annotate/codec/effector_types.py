"""The message types that command an end effector or report on it."""

from robot_annotate.core import topics

GRIPPER_COMMAND = "control_msgs/msg/GripperCommand"
FLUID_PRESSURE = "sensor_msgs/msg/FluidPressure"
GOAL_STATUS = "action_msgs/msg/GoalStatusArray"
GRIPPER_FEEDBACK = "control_msgs/action/GripperCommand_FeedbackMessage"
PARALLEL_GRIPPER_FEEDBACK = "control_msgs/action/ParallelGripperCommand_FeedbackMessage"
BOOL = "std_msgs/msg/Bool"

INTEGER_TYPES = tuple(
    f"std_msgs/msg/{sign}Int{bits}{shape}"
    for bits in (8, 16, 32, 64)
    for sign in ("", "U")
    for shape in ("", "MultiArray")
)
NUMBER_TYPES = (*topics.ARRAY_TYPES, BOOL, *INTEGER_TYPES)
"""Numbers with no header, alone or in an array."""
COMMAND_TYPES = (topics.JOINT_STATE, GRIPPER_COMMAND, *NUMBER_TYPES)
"""What `gripper.command` may be."""
VACUUM_TYPES = (FLUID_PRESSURE, *NUMBER_TYPES)
"""What `gripper.sensor` may be."""
ACTION_TYPES = (GOAL_STATUS, GRIPPER_FEEDBACK, PARALLEL_GRIPPER_FEEDBACK)
"""What the hidden topics of `gripper.action` may be."""
