# SO-101 follower and leader. Not tried on hardware. Checked against so101-ros-physical-ai 58318c9:
# - so101_bringup (topics; frames are prefixed follower/)
# - so101_description/urdf and so101_moveit_config/config/so101_arm.srdf (joints; open and closed)
arms:
  arm:
    joint_states: /follower/joint_states
    joints: [shoulder_pan, shoulder_lift, elbow_flex, wrist_flex, wrist_roll]
    base_frame: follower/base_link
    tool_frame: follower/gripper_frame_link
    gripper: {joint: gripper, open: 1.5, closed: -0.16, command: /leader/joint_states}
    action: /leader/joint_states
