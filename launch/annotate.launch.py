"""The suite on a robot."""

import os

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument
from launch.conditions import IfCondition
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from robot_annotate.nodes.launching import end_launch

PARAMETERS = {
    "config": ("", str, "The config file; with none, everything is found from the graph"),
    "output": ("episodes", str, "The folder for episodes"),
    "start": ("false", bool, "Open an episode as soon as data flows"),
    "use_sim_time": ("false", bool, "Wait for /clock, and follow it"),
    "host": ("127.0.0.1", str, "The live page's address; any other needs the printed token"),
    "port": ("8765", int, "The live page's port; 0 for no page"),
}


def generate_launch_description():
    values = {
        name: ParameterValue(LaunchConfiguration(name), value_type=kind)
        for name, (_, kind, _) in PARAMETERS.items()
    }
    values["launcher_pid"] = os.getpid()
    return LaunchDescription(
        [
            *(
                DeclareLaunchArgument(name, default_value=default, description=description)
                for name, (default, _, description) in PARAMETERS.items()
            ),
            DeclareLaunchArgument("namespace", default_value=""),
            DeclareLaunchArgument(
                "joystick", default_value="false", description="Tag with Joy buttons"
            ),
            Node(
                package="robot_annotate",
                executable="joystick",
                namespace=LaunchConfiguration("namespace"),
                parameters=[{name: values[name] for name in ("config", "launcher_pid")}],
                output="screen",
                condition=IfCondition(LaunchConfiguration("joystick")),
            ),
            Node(
                package="robot_annotate",
                executable="suite",
                namespace=LaunchConfiguration("namespace"),
                parameters=[values],
                output="screen",
                sigterm_timeout="60",  # a slow disk may need this long to take the last of a take
                on_exit=end_launch,
            ),
        ]
    )
