#!/usr/bin/env bash
# Makes .venv-export, where `vru-perception models export` and `train` find PyTorch. It stays out of
# .venv because the car does not need it, and it needs no ROS, so its Python is that of .python-version.
source "$(dirname "$0")/common.sh"
unset PYTHONPATH VRU_RUNTIME
PATH=${PATH//$ROOT\/.venv\/bin:/}

[ -d .venv-export ] || uv venv --quiet .venv-export
uv pip install --quiet --python .venv-export --editable ".[export]"
