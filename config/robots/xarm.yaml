# UFACTORY xArm with its gripper. Not tried on hardware. Checked against xarm_ros2 3654ba7:
# - xarm_api/src/xarm_driver.cpp (topics; the gripper's joint runs to 850 / 1000)
# - xarm_description/urdf (joints and frames)
arms:
  arm:
    wrench: /xarm/uf_ftsensor_ext_states
    joint_states: [/xarm/joint_states, /joint_states]
    joints: [joint1, joint2, joint3, joint4, joint5, joint6]
    base_frame: link_base
    tool_frame: link_tcp
    gripper:
      joint: drive_joint
      open: 0.0
      closed: 0.85
      stroke: 0.085
      action: /xarm_gripper/gripper_action
