"""`bare_launch.py LIBRARIES FILE [--show-args | NAME:=VALUE...]` runs a launch file.

Run with `python -S`, it can import only ROS and what is in the folder LIBRARIES.
"""

import sys
from importlib.util import find_spec

sys.path.append(sys.argv[1])

from launch import LaunchDescription, LaunchService
from launch.actions import IncludeLaunchDescription
from launch.launch_description_sources import AnyLaunchDescriptionSource

assert not find_spec("pydantic")
source, words = AnyLaunchDescriptionSource(sys.argv[2]), sys.argv[3:]
if words == ["--show-args"]:
    description = source.try_get_launch_description_without_context()
    print(*(argument.name for argument in description.get_launch_arguments()))
else:
    include = IncludeLaunchDescription(source, launch_arguments=[w.split(":=") for w in words])
    service = LaunchService(argv=words)
    service.include_launch_description(LaunchDescription([include]))
    sys.exit(service.run())
