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
