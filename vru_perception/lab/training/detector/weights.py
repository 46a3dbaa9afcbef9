"""The network's weights as a file, from which training can go on."""

from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load_file, save_file

from vru_perception.base.errors import UserError
from vru_perception.lab.training.detector.backbone import load_imagenet_weights
from vru_perception.lab.training.detector.network import STEM, Fusion, Network


def save_weights(network: Network, path: Path) -> None:
    """Kernels are nearly all of the size, and half precision is enough for them."""
    tensors = network.state_dict().items()
    save_file({name: (t.half() if t.ndim > 1 else t).contiguous() for name, t in tensors}, path)


def starting_network(path: Path | None, fusion: Fusion | None) -> Network:
    """Without a file, the backbone is the hub's and the rest is random."""
    network = Network()
    if path is None:
        load_imagenet_weights(network.backbone)
    else:
        try:
            tensors = load_file(path)
            if fusion and tensors[f"backbone.{STEM}.weight"].shape[1] == 4:
                network.add_thermal_input(fusion)
            # Release 0.1.0's weights have no refiners, and new ones change nothing.
            network.load_state_dict(network.refiners.state_dict(prefix="refiners.") | tensors)
        except (SafetensorError, KeyError, RuntimeError):
            kind = f"{fusion}-fusion" if fusion else "single-camera"
            raise UserError(f"{path} does not hold weights for our {kind} detector.") from None
    if fusion and not network.fusion:
        network.add_thermal_input(fusion)
    return network
