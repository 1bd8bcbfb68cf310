# ALOHA's two followers. Not tried on hardware. Checked against Interbotix/aloha 4fa6b2c:
# - aloha/constants.py (joints; the follower gripper's range)
# - aloha/robot_utils.py and launch/aloha_bringup.launch.py (topics and frames)
# The leader's gripper has a range of its own, so it is not used as the gripper's command.
arms:
  left:
    joint_states: /follower_left/joint_states
    joints: [waist, shoulder, elbow, forearm_roll, wrist_angle, wrist_rotate]
    base_frame: follower_left/base_link
    tool_frame: follower_left/ee_gripper_link
    gripper: {joint: gripper, open: 1.6214, closed: 0.6197}
    action: /leader_left/joint_states
  right:
    joint_states: /follower_right/joint_states
    joints: [waist, shoulder, elbow, forearm_roll, wrist_angle, wrist_rotate]
    base_frame: follower_right/base_link
    tool_frame: follower_right/ee_gripper_link
    gripper: {joint: gripper, open: 1.6214, closed: 0.6197}
    action: /leader_right/joint_states
