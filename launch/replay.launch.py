"""A bag through the live nodes. It takes the arguments of annotate.launch.py too."""

import os

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, IncludeLaunchDescription
from launch.substitutions import LaunchConfiguration, ThisLaunchFileDir
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from robot_annotate.nodes.launching import end_launch


def generate_launch_description():
    values = {
        "bag": ParameterValue(LaunchConfiguration("bag"), value_type=str),
        "rate": ParameterValue(LaunchConfiguration("rate"), value_type=float),
        "config": ParameterValue(LaunchConfiguration("config"), value_type=str),
        "wait": 120.0,
        "launcher_pid": os.getpid(),
    }
    return LaunchDescription(
        [
            DeclareLaunchArgument("bag", description="The bag to play"),
            DeclareLaunchArgument("rate", default_value="1.0", description="Times real time"),
            DeclareLaunchArgument(
                "start", default_value="true", description="Record from the start"
            ),
            IncludeLaunchDescription(
                [ThisLaunchFileDir(), "/annotate.launch.py"],
                launch_arguments=[("use_sim_time", "true")],
            ),
            Node(
                package="robot_annotate",
                executable="player",
                namespace=LaunchConfiguration("namespace"),
                parameters=[values],
                output="screen",
                on_exit=end_launch,
            ),
        ]
    )
