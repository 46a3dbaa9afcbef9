"""Core types to and from ROS messages, for rclpy and rosbags alike."""
