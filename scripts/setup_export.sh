#!/usr/bin/env bash
# Makes .venv-export, where `vru-perception models export` finds PyTorch. It stays out of .venv
# because the car does not need it, and a CPU build may exist for the default Python only.
source "$(dirname "$0")/common.sh"
unset PYTHONPATH VRU_RUNTIME
PATH=${PATH//$ROOT\/.venv\/bin:/}

[ -d .venv-export ] || python3 -m venv .venv-export
.venv-export/bin/pip install --quiet --no-compile torch==2.13.0 --editable ".[export]"
