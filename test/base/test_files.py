import pytest

from vru_perception.base.files import write_whole


def test_a_whole_write_replaces_the_file_and_leaves_no_draft(tmp_path):
    for data in (b"first", b"second"):
        write_whole(tmp_path / "file", data)
    assert {each.name: each.read_bytes() for each in tmp_path.iterdir()} == {"file": b"second"}


def test_a_failed_write_leaves_no_draft(tmp_path):
    (tmp_path / "folder").mkdir()
    with pytest.raises(IsADirectoryError):
        write_whole(tmp_path / "folder", b"data")
    assert list(tmp_path.iterdir()) == [tmp_path / "folder"]
