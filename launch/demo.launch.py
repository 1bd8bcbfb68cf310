"""The simulated sample through the live nodes."""

from launch import LaunchDescription
from launch.actions import IncludeLaunchDescription
from launch.substitutions import PathJoinSubstitution, ThisLaunchFileDir
from launch_ros.substitutions import FindPackageShare


def generate_launch_description():
    sample = PathJoinSubstitution([FindPackageShare("robot_annotate"), "sample"])
    return LaunchDescription(
        [
            IncludeLaunchDescription(
                [ThisLaunchFileDir(), "/replay.launch.py"],
                launch_arguments=[("bag", sample), ("start", "false")],
            )
        ]
    )
