"""Run with PyTorch: exports tiny models of random weights into a folder, with their references."""

import json
import sys
from pathlib import Path

import numpy as np
import torch
import transformers

from vru_perception.base.errors import UserError
from vru_perception.lab.training.export import export_hub_model

TRANSFORMER = {
    "d_model": 32,
    "encoder_layers": 1,
    "decoder_layers": 2,
    "encoder_ffn_dim": 32,
    "decoder_ffn_dim": 32,
    "encoder_attention_heads": 2,
    "decoder_attention_heads": 2,
    "num_queries": 10,
    "id2label": {0: "car", 1: "person", 2: "bicycle"},
}
RESNET = {"embedding_size": 8, "hidden_sizes": [8, 8, 16, 16], "depths": [1] * 4}
REAL_TIME = TRANSFORMER | {
    "encoder_hidden_dim": 32,
    "encoder_in_channels": [8, 16, 16],
    "decoder_in_channels": [32] * 3,
    "backbone_config": transformers.RTDetrResNetConfig(out_indices=[2, 3, 4], **RESNET),
}
CLASSIC = TRANSFORMER | {"backbone_config": transformers.ResNetConfig(out_indices=[4], **RESNET)}
ANY_SIZE = transformers.DetrImageProcessorPil(size={"shortest_edge": 96, "longest_edge": 160})
FIXED = transformers.RTDetrImageProcessorPil(size={"height": 96, "width": 160})


def export(folder, config, processor, fp16=False):
    """Also saves what the library's own processor and network make of an image."""
    torch.manual_seed(0)
    network = transformers.AutoModelForObjectDetection.from_config(config).eval()
    # The library's initial weights let the signal die away, and with it any sign of a fault.
    for weight in network.parameters():
        if weight.ndim > 1:
            torch.nn.init.kaiming_uniform_(weight, a=0 if weight.ndim == 4 else 2)
    network.save_pretrained(folder)
    processor.save_pretrained(folder)
    export_hub_model(str(folder), folder / "model.onnx", fp16)

    bgr = np.random.default_rng(1).integers(0, (80, 160, 256), (96, 160, 3), np.uint8)
    with torch.no_grad():
        output = network(**processor(bgr[..., ::-1].copy(), return_tensors="pt"))
    (found,) = processor.post_process_object_detection(output, 0, [bgr.shape[:2]])
    np.savez(folder / "reference.npz", image=bgr, **{k: v.numpy() for k, v in found.items()})


def refusal(folder):
    try:
        export_hub_model(str(folder), folder / "refused.onnx")
    except UserError as error:
        return str(error)
    return "exported"


def main(root):
    detr = transformers.DetrConfig(**CLASSIC)
    export(root / "detr", detr, ANY_SIZE)
    export(root / "detr_fp16", detr, ANY_SIZE, fp16=True)
    export(root / "rt_detr", transformers.RTDetrConfig(**REAL_TIME), FIXED)
    export(root / "d_fine", transformers.DFineConfig(**REAL_TIME), FIXED)

    transformers.ResNetConfig().save_pretrained(root / "classifier")
    for name in ("pickled", "damaged"):
        detr.save_pretrained(root / name)
        ANY_SIZE.save_pretrained(root / name)
    torch.save({}, root / "pickled" / "pytorch_model.bin")
    (root / "damaged" / "model.safetensors").write_bytes(b"cut short")
    (root / "remote").mkdir()
    remote = {"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}
    (root / "remote" / "config.json").write_text(json.dumps(remote))
    names = ("classifier", "pickled", "damaged", "remote", "absent")
    (root / "refusals.json").write_text(json.dumps({name: refusal(root / name) for name in names}))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
