arms:
  arm:
    wrench: /wrench
    joint_states:
    - /joint_states
    base_frame: base_link
    tool_frame: tool0
    gripper:
      joint: robotiq_85_left_knuckle_joint
      open: 0.0
      closed: 0.7929
      stroke: 0.085
