# Kinova Gen3 with a Robotiq 2F-85. Not tried on hardware. Checked against ros2_kortex 1fdbef3:
# - kortex_driver/src/hardware_interface.cpp (positions wrap at ±π; the gripper closes at 0.81)
# - kortex_description/arms/gen3 (joints and frames, with six joints or seven)
arms:
  arm:
    joint_states: /joint_states
    joints: [joint_1, joint_2, joint_3, joint_4, joint_5, joint_6, joint_7]
    base_frame: base_link
    tool_frame: end_effector_link
    gripper:
      joint: robotiq_85_left_knuckle_joint
      open: 0.0
      closed: 0.81
      stroke: 0.085
      action: /robotiq_gripper_controller/gripper_cmd
