#!/usr/bin/env bash
# Builds vru_perception with colcon into .cache/ros/install. Nodes run on colcon's interpreter.
source "$(dirname "$0")/common.sh"
source "$ROS_DIR/setup.bash"

# From scratch, since setuptools never removes a module that has gone from the source.
rm -rf "$ROS_DIR"/{build,install}/vru_perception
colcon_build .venv/bin/colcon .
