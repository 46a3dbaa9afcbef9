"""The ROS 2 nodes and their launch. Nothing else imports rclpy."""
