# One arm at a frame's instant. What is not valid is NaN.
string name
string[] joint_names
float64[] position
float64[] velocity
float64[] effort
bool[] joint_valid
geometry_msgs/Wrench wrench    # in the sensor's frame, as published
bool wrench_valid
geometry_msgs/Pose tool_pose   # in the arm's base frame
bool pose_valid
float64 gripper                # 1 open, 0 closed
bool gripper_valid
