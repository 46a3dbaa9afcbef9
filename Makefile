# `make demo` and `make test` do all their own set-up; see docs/install.md.
SHELL := bash
.SHELLFLAGS := -eo pipefail -c
.DELETE_ON_ERROR:
.PHONY: setup demo test

IN_ROS := source .cache/ros/setup.bash &&
SOURCES := $(shell find vru_perception launch config rviz setup.cfg -type f -not -name '*.pyc')
# Playback speed of the demo: slow enough for the default model on two cores.
RATE ?= 0.06
export BAG CONFIG RATE

setup: .cache/done/package .cache/done/model

demo: setup
	@$(IN_ROS) exec .venv/bin/vru-perception demo $${BAG:+"$$BAG"} $${CONFIG:+--config "$$CONFIG"} --rate "$$RATE"

test: setup
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	env -u PYTHONPATH .venv/bin/mypy  # rclpy's own annotations are wrong in places
	$(IN_ROS) .venv/bin/pytest

.cache/done/environment: setup.py scripts/setup_environment.sh scripts/common.sh
	scripts/setup_environment.sh
	@mkdir -p $(@D) && touch $@

.cache/done/messages: .cache/done/environment scripts/build_messages.sh vru_perception_msgs/msg $(wildcard vru_perception_msgs/msg/*)
	scripts/build_messages.sh
	@touch $@

.cache/done/package: .cache/done/messages package.xml $(SOURCES)
	scripts/build_package.sh
	@touch $@

.cache/done/model: scripts/setup_export.sh | .cache/done/environment
	scripts/setup_export.sh
	.venv/bin/vru-perception models export facebook/detr-resnet-50 --force
	@touch $@
