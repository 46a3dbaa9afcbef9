<?xml version="1.0"?>
<package format="3">
  <name>vru_perception</name>
  <version>0.1.0</version>
  <description>Pedestrian and cyclist perception from cameras, thermal and LiDAR.</description>
  <maintainer email="maintainers@vru-perception.example">vru_perception maintainers</maintainer>
  <license>Apache-2.0</license>

  <exec_depend>vru_perception_msgs</exec_depend>
  <exec_depend>ament_index_python</exec_depend>
  <exec_depend>diagnostic_msgs</exec_depend>
  <exec_depend>diagnostic_updater</exec_depend>
  <exec_depend>launch</exec_depend>
  <exec_depend>launch_ros</exec_depend>
  <exec_depend>message_filters</exec_depend>
  <exec_depend>nav_msgs</exec_depend>
  <exec_depend>rcl_interfaces</exec_depend>
  <exec_depend>rclpy</exec_depend>
  <exec_depend>rosgraph_msgs</exec_depend>
  <exec_depend>rosidl_runtime_py</exec_depend>
  <exec_depend>rviz2</exec_depend>
  <exec_depend>sensor_msgs</exec_depend>
  <exec_depend>tf2_msgs</exec_depend>
  <exec_depend>vision_msgs</exec_depend>
  <exec_depend>visualization_msgs</exec_depend>
  <!-- autoware:=true also needs autoware_perception_msgs, which comes with Autoware. -->
  <!-- The Python libraries are in setup.py and come from pip: several have no rosdep key. -->

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
