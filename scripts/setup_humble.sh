#!/usr/bin/env bash
# Makes .cache/ros/humble.bash, which swaps the unpacked Jazzy for the unpacked Humble, for the tests.
source "$(dirname "$0")/common.sh"
ros_is_sourced && exit

humble=$ROS_DIR/humble messages=$ROS_DIR/humble_messages package=$ROS_DIR/install/vru_perception
# apt's Humble has this package, which is plain Python, and NVIDIA's lacks it.
ln -sfn "$ROS_DIR/jazzy/rclpy/diagnostic_updater" "$humble/rclpy/diagnostic_updater"
# Humble's generators need empy 3.
mkdir -p "$ROS_DIR/empy"
cp "$ROS_DIR"/generators/lib/python3*/site-packages/em.py "$ROS_DIR/empy"

echo "Building the messages for Humble"
AMENT_PREFIX_PATH=$humble PYTHONPATH=$humble/rclpy:$ROS_DIR/empy LD_LIBRARY_PATH=$humble/lib \
  .venv/bin/python scripts/humble_messages.py "$ROS_DIR/generators/include" "$messages" >/dev/null
# Else every node would compile these anew.
.venv/bin/python -W ignore -m compileall -qq "$messages" "$humble"/rclpy/{rclpy,launch,launch_ros} \
  "$humble"/rclpy/{diagnostic,geometry,nav,sensor,std,vision,visualization}_msgs || true
cat >"$ROS_DIR/humble.bash" <<END
export VRU_UNPACKED_ROS=1 ROS_DISTRO=humble ROS_VERSION=2
export RMW_IMPLEMENTATION=\${RMW_IMPLEMENTATION:-rmw_cyclonedds_cpp}
export AMENT_PREFIX_PATH="$package:$messages:$humble"
export PYTHONPATH="$package/lib/python3.12/site-packages:$messages:$humble/rclpy"
export LD_LIBRARY_PATH="$humble/lib"
export PATH="$ROOT/.venv/bin:\$PATH"
END
