"""A MuJoCo arm that writes ROS 2 bags, with ground truth from its own physics."""
