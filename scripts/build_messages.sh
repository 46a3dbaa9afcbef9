#!/usr/bin/env bash
# Builds vru_perception_msgs with colcon into .cache/ros/install.
source "$(dirname "$0")/common.sh"

# The unpacked runtime has no C headers, so the generators come from wheels. Those re-execute every
# interpreter that sees them, hence an environment of their own.
make_generator_environment() {
  local ros_packages=(rclpy sensor-msgs geometry-msgs rosidl-default-generators
    rosidl-core-generators python-cmake-module ament-package ament-cmake
    ament-cmake-{include-directories,ros,gtest,gmock,pytest})
  uv venv --quiet --clear --python .venv/bin/python "$generators"
  uv pip install --quiet --python "$generators" "ros-rclpy[fastrtps]==7.1.6" "empy<4" numpy \
    catkin_pkg "setuptools<80" colcon-{core,cmake,ros,bash,library-path,recursive-crawl} \
    "${ros_packages[@]/#/ros-jazzy-}"
  # Their CMake files name the include folders of the machine that built them.
  local python_include numpy_include
  python_include=$("$generators/bin/python" -c 'import sysconfig; print(sysconfig.get_path("include"))')
  numpy_include=$("$generators/bin/python" -c 'import numpy; print(numpy.get_include())')
  find "$generators" -path '*/share/*/cmake/*Export.cmake' -exec sed -i -E \
    -e "s#/[^;\"]*/numpy/_?core/include#$numpy_include#g" \
    -e "s#/[^;\"]*/include/python3\.12#$python_include#g" {} +
  touch "$generators/ready"
}

colcon=.venv/bin/colcon
if ! ros_is_sourced; then
  command -v cmake >/dev/null && command -v c++ >/dev/null ||
    fail "Building the messages needs cmake and a C++ compiler."
  generators=$ROS_DIR/generators
  unset PYTHONPATH LD_LIBRARY_PATH COLCON_PREFIX_PATH
  [ -f "$generators/ready" ] || make_generator_environment
  prefix=$(dirname "$(dirname "$(find "$generators" -type d -path '*/share/ament_cmake' -print -quit)")")
  export AMENT_PREFIX_PATH=$prefix CMAKE_PREFIX_PATH=$prefix PATH=$generators/bin:$PATH
  colcon=$generators/bin/colcon
fi
colcon_build "$colcon" vru_perception_msgs --cmake-args -DBUILD_TESTING=OFF
