import os
from glob import glob

from setuptools import find_packages, setup

PACKAGE = "vru_perception"
STAGES = ["sync", "detection", "fusion", "tracking", "intent", "viz"]
NODES = [*STAGES, "player", "recorder", "autoware"]
# They install into one folder, so only one may be there. An extra could add one but not remove one.
RUNTIMES = {"cpu": ["onnxruntime>=1.18"], "gpu": ["onnxruntime-gpu>=1.18"], "none": []}
RUNTIME = os.environ.get("VRU_RUNTIME") or "cpu"
if RUNTIME not in RUNTIMES:
    raise SystemExit(f"VRU_RUNTIME is {RUNTIME!r}, but takes {', '.join(RUNTIMES)}.")

setup(
    name=PACKAGE,
    version="0.1.0",
    description="Pedestrian and cyclist perception for ROS 2, from cameras, thermal and LiDAR",
    license="Apache-2.0",
    python_requires=">=3.10",
    packages=find_packages(include=[PACKAGE, f"{PACKAGE}.*"]),
    package_data={
        PACKAGE: ["models/*"],
        f"{PACKAGE}.messages": ["definitions/*.msg"],
        f"{PACKAGE}.tools.report": ["page/*"],
        f"{PACKAGE}.lab.simulation": ["scenarios/*.yaml", "scenarios/hard/*.yaml"],
    },
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{PACKAGE}"]),
        (f"share/{PACKAGE}", ["package.xml"]),
        (f"share/{PACKAGE}/launch", glob("launch/*.py")),
        (f"share/{PACKAGE}/config", glob("config/*")),
        (f"share/{PACKAGE}/rviz", glob("rviz/*")),
    ],
    install_requires=[
        "distributed>=2024.8",
        "jinja2>=3",
        # It has no wheel for later Pythons, where a rig without odometry has unknown motion.
        'kiss-icp>=1.3; python_version < "3.14"',
        "lz4>=4",
        "mcap>=1.5",
        "numpy>=1.26",
        *RUNTIMES[RUNTIME],
        "opencv-python-headless>=4.8",
        "pillow>=10",
        "psutil>=5.9",
        "pydantic>=2.5",
        "rosbags>=0.11.9,<0.12",
        "ruamel.yaml>=0.17",
        "scipy>=1.11",
        "threadpoolctl>=3",
        "tqdm>=4.60",
        "zstandard>=0.22",
    ],
    extras_require={
        "simulate": ["embreex", "trimesh>=4"],
        "train-clusters": ["embreex", "scikit-learn>=1.7", "trimesh>=4"],
        # What trackeval imports. It would itself pull in a second OpenCV, so install it --no-deps.
        "eval": ["matplotlib>=3.6", "pycocotools", "tabulate"],
        "export": ["onnx", "torch", "transformers>=5"],
        # For `bench --peers`, in an environment of its own: Ultralytics is under the AGPL.
        "peers": ["open3d", "trackers>=2.6", "ultralytics"],
        "dev": [
            "matplotlib>=3.6",
            "mcap-ros2-support",
            "mypy",
            "onnx",
            "pytest",
            "pytest-xdist",
            "ruff",
            "selenium",
        ],
    },
    entry_points={
        "console_scripts": [
            "vru-perception = vru_perception.cli.main:main",
            "vru_graph = vru_perception.nodes.launching.main:main",
            *(f"vru_{node} = vru_perception.nodes.main:main" for node in NODES),
        ]
    },
)
