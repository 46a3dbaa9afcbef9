from xml.etree import ElementTree

import pytest
from conftest import ROOT


def test_version_is_that_of_the_ros_and_pip_packages(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        command("--version")
    version = ElementTree.parse(ROOT / "package.xml").findtext("version")
    assert capsys.readouterr().out == f"vru-perception {version}\n"
    assert f'version="{version}"' in (ROOT / "setup.py").read_text()


@pytest.mark.parametrize("odds", ["0", "nan"])
def test_training_refuses_impossible_street_odds(command, tmp_path, odds):
    words = "train", "clusters", tmp_path, "--out", tmp_path / "new.npz", "--street-odds", odds
    code, _, errors = command(*words)
    assert (code, "--street-odds takes a number above 0" in errors) == (2, True)
