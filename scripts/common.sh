# Shared by the set-up scripts.
set -eo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
ROOT=$PWD
ROS_DIR=$ROOT/.cache/ros
COLCON=(colcon-core colcon-ros colcon-bash "setuptools<80")

fail() { echo "error: $*" >&2; exit 1; }

# True for a ROS 2 of the user's own, not for the runtime that these scripts unpack.
ros_is_sourced() { [ -n "${ROS_DISTRO:-}" ] && [ -z "${VRU_UNPACKED_ROS:-}" ]; }

# The one that ROS's compiled modules fit.
ros_python() {
  local python
  for python in /usr/bin/python3 python3; do
    "$python" -c 'import rclpy.node, sys; print(sys.executable)' 2>/dev/null && return
  done
  fail "ROS 2 $ROS_DISTRO is sourced, but python3 cannot import rclpy."
}

# ROS's messages work with any later NumPy of the major version that they were built with. So
# Humble's, built with 1.21, take the 1.26 that we need.
numpy_for() { "$1" -c 'import numpy; print("numpy==" + numpy.__version__.split(".")[0] + ".*")'; }

uv() {
  if [ ! -x .cache/uv/bin/uv ]; then
    python3 -m venv .cache/uv
    .cache/uv/bin/pip install --quiet uv
  fi
  .cache/uv/bin/uv "$@"
}

# colcon_build COLCON PACKAGE_FOLDER [OPTION...]; prints colcon's output only if it fails.
colcon_build() {
  local output
  echo "Building the package in $2 with colcon"
  output=$(unset PYTHONDONTWRITEBYTECODE; "$1" --log-base "$ROS_DIR/log" build --paths "$2" \
    --build-base "$ROS_DIR/build" --install-base "$ROS_DIR/install" "${@:3}" 2>&1) || fail "$output"
}
