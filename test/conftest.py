import os
import tarfile
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
ARCHIVES = Path(os.environ.get("VRU_DATA", ROOT.parent / "shared" / "data"))
UNPACKED = ROOT / ".cache" / "data"


@pytest.fixture(scope="session")
def dataset():
    """Gives the folder of a public data set by name, or skips the test if it is not at hand."""

    def unpack(name):
        archive = ARCHIVES / f"{name}.tar.xz"
        if not archive.exists():
            pytest.skip(f"real data: {archive.name} is not in the folder named by VRU_DATA")
        if not (UNPACKED / name).exists():
            # Moved into place whole, so that an interrupted run leaves no half data set.
            partial = UNPACKED / f"{name}.partial"
            with tarfile.open(archive) as tar:
                tar.extractall(partial, filter="data")
            (partial / name).rename(UNPACKED / name)
        return UNPACKED / name

    return unpack
