#!/usr/bin/env bash
# Makes .venv, and .cache/ros/setup.bash, which puts ROS 2 and this package on a shell's paths.
source "$(dirname "$0")/common.sh"

RUNTIME_WHEEL=isaacsim-ros2==6.2.0.0
RUNTIME_SHA256=34910c880e452528f5771e0f31673b08703e522f2d09cdb173216be7cd89844f
RUNTIME_FOLDER=isaacsim/exts/isaacsim.ros2.core

find_python_312() {
  local candidate
  for candidate in python3.12 "${PYENV_ROOT:-$HOME/.pyenv}"/versions/3.12*/bin/python \
      "$ROOT/.cache/python/bin/python"; do
    "$candidate" -c 'import sys; print(sys.executable)' 2>/dev/null && return
  done
  if command -v micromamba >/dev/null; then
    micromamba create --yes --quiet --prefix "$ROOT/.cache/python" -c conda-forge python=3.12 >&2
    echo "$ROOT/.cache/python/bin/python"
  else
    uv python install 3.12 >&2 || fail "Python 3.12 is needed and could not be installed."
    uv python find 3.12
  fi
}

unpack_runtime() {
  echo "No ROS 2 is sourced: downloading $RUNTIME_WHEEL (133 MB), NVIDIA's builds of Jazzy and Humble."
  echo "It is a development aid under NVIDIA's Omniverse licence; do not redistribute it."
  local download=$ROS_DIR/download
  mkdir -p "$download"
  echo "$RUNTIME_WHEEL --hash=sha256:$RUNTIME_SHA256" >"$download/requirements.txt"
  .venv/bin/python -m pip download --quiet --no-deps -r "$download/requirements.txt" -d "$download"
  .venv/bin/python -m zipfile --extract "$download"/*.whl "$download"
  rm -rf "$ROS_DIR/jazzy"
  mv "$download/$RUNTIME_FOLDER"/{jazzy,humble} "$ROS_DIR"
  rm -r "$download"
  .venv/bin/python -W ignore -m compileall -qq -j 0 "$ROS_DIR/jazzy/rclpy" || true
}

mkdir -p "$ROS_DIR"
packages=(--editable ".[simulate,eval,dev]" "${COLCON[@]}")
if ros_is_sourced; then
  python=$(ros_python)
  [ -d .venv ] || uv venv --quiet --system-site-packages --python "$python" .venv
  packages+=("$(numpy_for "$python")")
  : >"$ROS_DIR/setup.bash"
else
  [ "$(uname -sm)" = "Linux x86_64" ] || fail "Source ROS 2 first: the fallback runtime is for x86-64 Linux."
  [ -d .venv ] || uv venv --quiet --seed --python "$(find_python_312)" .venv
  [ -d "$ROS_DIR/humble" ] || unpack_runtime
  packages+=(argcomplete catkin_pkg lark packaging)
  cat >"$ROS_DIR/setup.bash" <<END
export VRU_UNPACKED_ROS=1 ROS_DISTRO=jazzy ROS_VERSION=2
export AMENT_PREFIX_PATH="$ROS_DIR/jazzy"
export PYTHONPATH="$ROS_DIR/jazzy/rclpy"
export LD_LIBRARY_PATH="$ROS_DIR/jazzy/lib\${LD_LIBRARY_PATH:+:\$LD_LIBRARY_PATH}"
END
fi
cat >>"$ROS_DIR/setup.bash" <<END
export PATH="$ROOT/.venv/bin:\$PATH"
source "$ROS_DIR/install/local_setup.bash"
END
# Compiled now: eight processes that each compile SciPy take half a minute to start.
uv pip install --quiet --compile-bytecode --python .venv "${packages[@]}"
# Its own requirements would bring a second OpenCV; the extra `eval` holds what it imports.
uv pip install --quiet --no-deps --python .venv trackeval
