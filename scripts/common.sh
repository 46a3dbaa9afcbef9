# Shared by the set-up scripts.
set -eo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
ROOT=$PWD
ROS_DIR=$ROOT/.cache/ros

fail() { echo "error: $*" >&2; exit 1; }

# True for a ROS 2 of the user's own, not for the runtime that these scripts unpack.
ros_is_sourced() { [ -n "${ROS_DISTRO:-}" ] && [ -z "${VRU_UNPACKED_ROS:-}" ]; }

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
  output=$(env -u PYTHONDONTWRITEBYTECODE "$1" --log-base "$ROS_DIR/log" build --paths "$2" \
    --build-base "$ROS_DIR/build" --install-base "$ROS_DIR/install" "${@:3}" 2>&1) || fail "$output"
}
