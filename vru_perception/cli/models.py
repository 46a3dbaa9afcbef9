"""`vru-perception models export`."""

import argparse

from vru_perception.base.errors import UserError
from vru_perception.base.paths import DEFAULT_HUB_MODEL, exported_model_path, user_path
from vru_perception.cli.export_environment import require_export_environment


def add_arguments(parser: argparse.ArgumentParser) -> None:
    summary = "write a DETR-family model of the transformers library as an ONNX detector"
    actions = parser.add_subparsers(required=True, metavar="ACTION")
    export = actions.add_parser("export", help=summary, description=summary)
    export.add_argument(
        "model", metavar="HUB_NAME_OR_FOLDER", help=f"for example {DEFAULT_HUB_MODEL}"
    )
    export.add_argument(
        "--out",
        type=user_path,
        metavar="FILE",
        help=f"default: {exported_model_path('NAME')}".replace("%", "%%"),
    )
    export.add_argument("--fp16", action="store_true", help="half precision, for the cuda provider")
    export.add_argument("--force", action="store_true", help="replace the file if it exists")


def run(arguments: argparse.Namespace) -> None:
    folder = user_path(arguments.model)
    name = str(folder.resolve()) if folder.is_dir() else arguments.model
    out = arguments.out or exported_model_path(name)
    if out.is_dir():
        raise UserError(f"{out} is a folder; give --out the name of a file.")
    if out.exists() and not arguments.force:
        # The tests or training may have made this one, and asking for it again is no mistake.
        if name == DEFAULT_HUB_MODEL and not (arguments.out or arguments.fp16):
            print(f"{name} is already exported to {out}; add --force to export it again.")
            return
        raise UserError(f"{out} exists; add --force to replace it.")
    options = [f"--out={out}", *["--force"] * arguments.force, *["--fp16"] * arguments.fp16]
    require_export_environment(["models", "export", *options, "--", name])

    from vru_perception.lab.training.export import export_hub_model

    print(f"Exporting {name} ...", flush=True)
    info = export_hub_model(name, out, arguments.fp16)
    print(f"Wrote {out}, with the classes {', '.join(info.class_names)}.")
