#!/usr/bin/env bash
# install.sh [FOLDER] installs the product for the ROS 2 that is sourced.
folder=$(realpath -m "${1:-$HOME/vru_ws}")
source "$(dirname "$0")/common.sh"
ROS_DIR=$folder

[ -n "${ROS_DISTRO:-}" ] || fail "Source ROS 2 first, as with: source /opt/ros/humble/setup.bash"
python=$(ros_python)

missing=()
for module in diagnostic_updater launch_ros message_filters nav_msgs sensor_msgs_py tf2_msgs \
    vision_msgs visualization_msgs; do
  "$python" -c "import $module" 2>/dev/null || missing+=("ros-$ROS_DISTRO-${module//_/-}")
done
"$python" -c 'import ensurepip' 2>/dev/null || missing+=(python3-venv)
command -v c++ >/dev/null && command -v cmake >/dev/null || missing+=(build-essential cmake)
if [ ${#missing[@]} != 0 ]; then
  [ -d "/opt/ros/$ROS_DISTRO" ] || fail "Install these first: ${missing[*]}"
  echo "Installing with apt: ${missing[*]}"
  $([ "$(id -u)" = 0 ] || echo sudo) apt-get install "${missing[@]}" ||
    fail "apt-get could not install ${missing[*]}."
fi

# The libraries stay in an environment of their own, so that no other node's NumPy changes.
pip() { "$folder/venv/bin/python" -m pip "$@"; }
pip --version &>/dev/null || "$python" -m venv --system-site-packages "$folder/venv"
touch "$folder/COLCON_IGNORE"
echo "Installing the libraries into $folder/venv"
pip install --quiet --no-warn-script-location . "$(numpy_for "$python")" "${COLCON[@]}"

# The nodes run on the Python that runs colcon. CMake goes on finding ROS's own, on the PATH.
colcon() { "$folder/venv/bin/python" -m colcon "$@"; }
# setuptools never removes a module that has gone from the source.
rm -rf "$folder"/{build,install}/vru_perception
colcon_build colcon vru_perception_msgs --cmake-args -DBUILD_TESTING=OFF
source "$folder/install/local_setup.bash"
colcon_build colcon .

mkdir -p "$folder/bin"
ln -sf ../venv/bin/vru-perception "$folder/bin"
printf 'source %q\nexport PATH=%q:$PATH\n' "$folder/install/setup.bash" "$folder/bin" \
  >"$folder/setup.bash"
echo "Installed. In each new shell, run: source $folder/setup.bash"
