# Universal Robots (CB3, e-Series) with a Robotiq 2F-85. Not tried on hardware. Checked against:
# - Universal_Robots_ROS2_Driver 696e1a7: config/ur_controllers.yaml (the broadcaster, tf_prefix)
# - ros2_robotiq_gripper 3b6cf8f: urdf/2f_85.ros2_control.xacro (the joint, its closed position)
arms:
  arm:
    wrench: /force_torque_sensor_broadcaster/wrench
    joint_states: /joint_states
    joints: [shoulder_pan_joint, shoulder_lift_joint, elbow_joint, wrist_1_joint, wrist_2_joint, wrist_3_joint]
    base_frame: base_link
    tool_frame: tool0
    gripper:
      joint: robotiq_85_left_knuckle_joint
      open: 0.0
      closed: 0.7929
      stroke: 0.085
      action: /robotiq_gripper_controller/gripper_cmd
