# Franka FR3 or Panda with the Franka Hand. Not tried on hardware. Checked against franka_ros2 43357d1:
# - franka_bringup/launch/franka.launch.py (/joint_states is a 30 Hz copy of the other two)
# - franka_gripper/src/gripper_action_server.cpp (each finger reports half the width)
# - franka_robot_state_broadcaster and franka_semantic_components (the wrench and its frame)
arms:
  arm:
    wrench: /franka_robot_state_broadcaster/external_wrench_in_stiffness_frame
    joint_states: [/franka/joint_states, /franka_gripper/joint_states, /joint_states]
    joints: [fr3_joint1, fr3_joint2, fr3_joint3, fr3_joint4, fr3_joint5, fr3_joint6, fr3_joint7]
    base_frame: fr3_link0
    tool_frame: fr3_hand_tcp
    gripper:
      joint: fr3_finger_joint1
      open: 0.04
      closed: 0.0
      stroke: 0.08
      action: /franka_gripper/gripper_action
