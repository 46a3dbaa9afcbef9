"""`vru-perception adapt`."""

import argparse
import shutil
import sys
from collections import Counter
from pathlib import Path
from typing import Any

from vru_perception.base.errors import UserError
from vru_perception.base.paths import require_model, user_path
from vru_perception.cli.export_environment import require_export_environment
from vru_perception.cli.rig_arguments import add_rig_arguments, given_settings, given_topics
from vru_perception.cli.table import format_table
from vru_perception.cli.video_arguments import add_video_arguments, video_options
from vru_perception.lab.adapting import recipe
from vru_perception.lab.adapting.folder import LabelFolder
from vru_perception.lab.adapting.labelling import REFUTED, held_out_shares, label_drive
from vru_perception.lab.adapting.witnesses import CAMERAS, LIDAR, TRACK
from vru_perception.lab.datasets.image_set import ImageSet
from vru_perception.lab.datasets.user_folders import read_folder
from vru_perception.lab.training.detector.outputs import Outputs
from vru_perception.tools.dashcam.opening import open_recording
from vru_perception.tools.replay.run import require_folder

LABELS = "model_labelled"
# Of all the drives together: about 1 GB on disk.
MAX_PICTURES = 4000
MAX_MINUTES = 10_000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("bags", nargs="*", type=user_path, metavar="BAG", help="or video files, all of one rig")
    add("--out", required=True, type=user_path, metavar="DIR")
    add("--force", action="store_true", help="replace an earlier run")
    add("--minutes", type=float, default=20, help="of training (default: %(default)s)")
    add(
        "--held-out-share",
        type=float,
        default=0.25,
        metavar="N",
        help="of the driving, to score on (default: %(default)s)",
    )
    add(
        "--keep",
        type=user_path,
        action="append",
        default=[],
        metavar="DIR",
        help="labelled visible images, as for `train detector`, on which it must not get worse",
    )
    step = parser.add_mutually_exclusive_group().add_argument
    step("--labels-only", action="store_true", help=f"write DIR/{LABELS} for review, and stop")
    step("--reviewed", action="store_true", help=f"train on DIR/{LABELS} as it is, with no BAG")
    add_rig_arguments(parser)
    add_video_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    out, folder = Outputs(arguments.out), LabelFolder(arguments.out / LABELS)
    model = require_model(given_settings(arguments).detection.model)
    _check(arguments, out, folder, model)
    if arguments.labels_only:
        _label(arguments, folder)
        print(f"To train on them: vru-perception adapt --reviewed --out {arguments.out}")
        return
    start, others = recipe.model_files(model), [_kept_set(each) for each in arguments.keep]
    require_export_environment(arguments.words)
    if not arguments.reviewed:
        _label(arguments, folder)
    _print_scores(recipe.adapt(folder.read(), others, start, 60 * arguments.minutes, out), out)


def _check(arguments: argparse.Namespace, out: Outputs, folder: LabelFolder, model: Path) -> None:
    if bool(arguments.bags) == arguments.reviewed:
        raise UserError("Give bags to learn from, or else --reviewed, and not both.")
    if not 0 < arguments.minutes <= MAX_MINUTES:
        raise UserError(f"--minutes must be over 0 and at most {MAX_MINUTES}.")
    if not 0.05 <= arguments.held_out_share <= 0.9:
        raise UserError("--held-out-share must be from 0.05 to 0.9.")
    if missing := [bag for bag in arguments.bags if not bag.exists()]:
        raise UserError(f"The bag {missing[0]} does not exist.")
    if len({bag.resolve() for bag in arguments.bags}) < len(arguments.bags):
        raise UserError("A bag is named twice.")
    require_folder(arguments.out)
    if model.parent.resolve() == arguments.out.resolve():
        raise UserError(f"The results would replace {model} itself; name another output.")
    written = [] if arguments.reviewed else [folder.path]
    if not arguments.labels_only:
        written += [out.int8_model, out.float_model, out.weights, out.scores, out.work]
    if not arguments.force and (earlier := [path for path in written if path.exists()]):
        raise UserError(f"{earlier[0]} already exists: name another output, or add --force.")


def _kept_set(path: Path) -> ImageSet:
    images = read_folder(path, "camera")
    if not any(image.labels.is_person.any() for image in images.validation):
        raise UserError(f"No validation image of {path} has a person, so it cannot be scored.")
    return images


def _label(arguments: argparse.Namespace, folder: LabelFolder) -> None:
    """Earlier labels, which someone may have corrected, stay until the new ones are whole."""
    given = given_settings(arguments), given_topics(arguments)
    options, counts = video_options(arguments, arguments.bags), Counter[str]()
    shares = held_out_shares(len(arguments.bags), arguments.held_out_share)
    max_pictures = max(1, MAX_PICTURES // len(arguments.bags))
    draft = LabelFolder(folder.path.with_name(f".{LABELS}.draft"))
    shutil.rmtree(draft.path, ignore_errors=True)
    try:
        for number, (path, share) in enumerate(zip(arguments.bags, shares, strict=True), 1):
            with open_recording(path, *given, options) as (bag, settings):
                counts += label_drive(bag, settings, draft, f"drive{number}", share, max_pictures)
            for problem in bag.problems:
                print(f"warning: {path}: {problem}", file=sys.stderr)
        draft.finish()
        if folder.path.exists():
            shutil.rmtree(folder.path)
        draft.path.rename(folder.path)
    finally:
        shutil.rmtree(draft.path, ignore_errors=True)
    confirmed = ", ".join(f"{counts[each]} by {each}" for each in (LIDAR, CAMERAS, TRACK))
    print(f"Boxes confirmed: {confirmed}. Refuted by geometry: {counts[REFUTED]}.")
    print(f"Model-labelled pictures: {folder.path}", flush=True)


def _print_scores(scores: dict[str, Any], out: Outputs) -> None:
    old, new = scores["held_out_model_labelled"].values()
    rows = [
        ["Held out", "Old", "New"],
        [f"Found, of {old['people']} (model-labelled)", str(old["found"]), str(new["found"])],
        ["  of whom also in the training", str(old["found_familiar"]), str(new["found_familiar"])],
        ["False boxes (model-labelled)", str(old["false_boxes"]), str(new["false_boxes"])],
    ]
    for each in scores["other_sets"]:
        rows.append(
            [f"AP50 on {each['name']}", f"{each['old_ap50']:.3f}", f"{each['new_ap50']:.3f}"]
        )
    print(format_table(rows))
    if scores["reason"]:
        print(f"The new model is not used: {scores['reason']}.")
        print(f"{out.int8_model} is a copy of the old one.")
        return
    print(f"The new model is better. Use it with --model {out.int8_model}")
    if not scores["other_sets"]:
        print("Only these drives were scored. --keep also scores it on other scenes.")
