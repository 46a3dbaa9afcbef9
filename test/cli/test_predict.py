import csv

import numpy as np
import pytest

HEADER = "t,id,class,x,y\n"


def walk(name="a", rate=10.0, speed=1.4, kind="pedestrian", start_s=0.0):
    times_s = 3 - np.arange(int(3 * rate) + 1)[::-1] / rate
    return "".join(f"{start_s + t:.4f},{name},{kind},{speed * t:.4f},2.0\n" for t in times_s)


@pytest.fixture
def predict(command, tmp_path):
    def run(text, *options):
        (tmp_path / "in.csv").write_bytes(text.encode())
        out = tmp_path / "out.csv"
        code, _, errors = command("predict", tmp_path / "in.csv", "--out", out, "--force", *options)
        return errors if code else list(csv.DictReader(out.open()))

    return run


def likeliest_at(rows, horizon_s):
    (row,) = (r for r in rows if r["mode"] == "0" and float(r["horizon_s"]) == horizon_s)
    return float(row["x"]), float(row["y"])


def test_each_track_gets_weighted_paths_to_four_seconds(predict):
    rows = predict(HEADER + walk() + walk("b", speed=5, kind="cyclist", start_s=1.7e9))
    assert ",".join(rows[0]) == "id,mode,weight,horizon_s,x,y,var_x,cov_xy,var_y"
    for name in "ab":
        weights = [float(r["weight"]) for r in rows if (r["id"], r["horizon_s"]) == (name, "4.0")]
        assert sum(weights) == pytest.approx(1, abs=1e-5) and weights[0] == max(weights)
    assert likeliest_at([r for r in rows if r["id"] == "b"], 1) == pytest.approx((20, 2), abs=0.4)


@pytest.mark.parametrize("rate", [0.5, 1, 2.5, 7, 12.5, 30, 1000])
def test_any_sampling_rate_gives_the_same_walk(predict, rate):
    assert likeliest_at(predict(HEADER + walk(rate=rate)), 2) == pytest.approx((7, 2), abs=0.45)


def test_one_position_is_a_vague_forecast_on_the_spot(predict):
    rows = predict(HEADER + "5,a,pedestrian,1,2\n")
    assert likeliest_at(rows, 1) == pytest.approx((1, 2), abs=0.3)
    assert max(float(row["var_x"]) for row in rows) > 4


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: "sep=;\nMy tracks\n" + text.replace(",", ";").replace(".", ",") + ";;;;\n",
        lambda text: text.replace(",", "\t").replace("pedestrian", " Pedestrian").replace("x", "X"),
        lambda text: HEADER + "".join(text.splitlines(True)[:0:-1]) + text,
    ],
)
def test_a_file_as_people_save_it_gives_the_same_result(predict, saved):
    assert predict(saved(HEADER + walk())) == predict(HEADER + walk())


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("t,id,x,y\n0,a,1,2", "no header with the columns t, id, class, x, y"),
        (HEADER, "no tracks"),
        (HEADER + "0,a,car,1,2", "line 2: class is 'car'"),
        (HEADER + "0,a,cyclist,1,2\n1,a,cyclist,nan,2", "line 3: x is 'nan'"),
        (HEADER + "1700000000000000000,a,cyclist,1,2", "line 2: t is"),
        (HEADER + "0,a,cyclist,1,2\n0,a,cyclist,9,2", "id 'a' is in two places at t = 0"),
    ],
)
def test_a_bad_file_gets_the_cause_and_earlier_results_stay(predict, tmp_path, text, cause):
    (tmp_path / "out.csv").write_text("earlier")
    assert cause in predict(text)
    assert (tmp_path / "out.csv").read_text() == "earlier"


def test_ids_stay_text(predict):
    rows = predict(HEADER + "".join(walk(name) for name in ("=1+1", "007", "-3")))
    assert {row["id"] for row in rows} == {"'=1+1", "007", "-3"}


def test_neither_results_nor_the_tracks_are_overwritten(command, tmp_path):
    (tracks := tmp_path / "in.csv").write_text(HEADER + walk())
    (tmp_path / "out.csv").write_text("earlier")
    assert "--force" in command("predict", tracks, "--out", tmp_path / "out.csv")[2]
    assert "itself" in command("predict", tracks, "--out", tracks, "--force")[2]
    assert tracks.read_text() == HEADER + walk()


def test_a_spreadsheets_error_is_not_taken_for_a_comment(command, tmp_path):
    rows = "t,id,class,x,y\n# a, b, c, d, e\n0,1,cyclist,0,0\n#DIV/0!,1,cyclist,1,0\n"
    (tmp_path / "tracks.csv").write_text(rows)
    code, _, errors = command("predict", tmp_path / "tracks.csv", "--out", tmp_path / "out.csv")
    assert (code, "line 4: '#DIV/0!' may be data" in errors) == (2, True)
