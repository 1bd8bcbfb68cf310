arms:
  arm:
    wrench: /force_torque_sensor_broadcaster/wrench
    joint_states: /joint_states
    joints: [shoulder_pan_joint, shoulder_lift_joint, elbow_joint, wrist_1_joint, wrist_2_joint, wrist_3_joint]
    base_frame: base_link
    tool_frame: tool0
    gripper: {joint: robotiq_85_left_knuckle_joint, open: 0.0, closed: 0.7929, stroke: 0.085}
