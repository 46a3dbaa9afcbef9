# `make demo` and `make test` do all their own set-up; see docs/install.md.
SHELL := bash
.SHELLFLAGS := -eo pipefail -c
.DELETE_ON_ERROR:
.PHONY: install setup demo test lint browser

IN_ROS := source .cache/ros/setup.bash &&
SOURCES := $(shell find vru_perception models launch config rviz setup.cfg -type f -not -name '*.pyc')
# Playback speed of the demo.
RATE ?= 0.5
# `make test SLOW=1` also runs the slowest tests.
QUICK := $(if $(SLOW),, and not slow)
export BAG CONFIG PREFIX RATE
# Else each of the tests' many processes compiles this package, or PyTorch, afresh.
unexport PYTHONDONTWRITEBYTECODE

setup: .cache/done/package .cache/done/export

# For the ROS 2 that is sourced; PREFIX= names another folder than ~/vru_ws.
install:
	scripts/install.sh $${PREFIX:+"$$PREFIX"}

demo: .cache/done/package
	@$(IN_ROS) exec .venv/bin/vru-perception demo $${BAG:+"$$BAG"} $${CONFIG:+--config "$$CONFIG"} --rate "$$RATE"

# The live graph needs every core, so its tests come last and alone.
test:
	$(MAKE) --no-print-directory --jobs 3 .cache/done/hub_model .cache/done/package .cache/done/humble lint browser
	$(IN_ROS) .venv/bin/pytest -m "not needs_ros$(QUICK)" --numprocesses 2 --dist loadfile --no-loadscope-reorder
	$(IN_ROS) .venv/bin/pytest -m "needs_ros$(QUICK)"

lint: .cache/done/numpy_types
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	env -u PYTHONPATH MYPYPATH=.cache/numpy_types .venv/bin/mypy  # rclpy's own annotations are wrong in places

browser:
	scripts/setup_browser.sh

.cache/done/environment: setup.py scripts/setup_environment.sh scripts/common.sh
	scripts/setup_environment.sh
	@mkdir -p $(@D) && touch $@

# With the newest NumPy's annotations mypy takes twelve times as long.
.cache/done/numpy_types: .cache/done/environment
	.cache/uv/bin/uv pip install --quiet --python .venv --target .cache/numpy_types "numpy==2.0.*"
	@touch $@

.cache/done/messages: .cache/done/environment scripts/build_messages.sh vru_perception_msgs/msg $(wildcard vru_perception_msgs/msg/*)
	scripts/build_messages.sh
	@touch $@

.cache/done/package: .cache/done/messages package.xml $(SOURCES)
	scripts/build_package.sh
	@touch $@

.cache/done/humble: .cache/done/messages scripts/setup_humble.sh scripts/humble_messages.py
	scripts/setup_humble.sh
	@touch $@

.cache/done/export: scripts/setup_export.sh | .cache/done/environment
	scripts/setup_export.sh
	@touch $@

.cache/done/hub_model: .cache/done/export
	.venv/bin/vru-perception models export facebook/detr-resnet-50 --force
	@touch $@
