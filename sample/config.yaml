arms:
  arm:
    wrench: /wrench
    joint_states:
    - /joint_states
    base_frame: base_link
    tool_frame: tool0
    gripper:
      joint: finger_joint
      open: 0.08
      closed: 0.0
