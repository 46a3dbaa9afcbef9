"""How training uses the machine: a CUDA GPU if PyTorch sees one, and otherwise the CPU."""

import os
from dataclasses import dataclass

import torch

CORES = len(os.sched_getaffinity(0))
# Decoded pictures may take this much of the machine's memory.
CACHE_BYTES = 0.4 * os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


@dataclass(frozen=True)
class Hardware:
    device: str
    batch_size: int
    # Larger batches bear a higher learning rate.
    rate_factor: float
    loaders: int
    # Where the processor has it, it is quicker than float, and elsewhere far slower.
    has_bfloat16: bool


def find_hardware() -> Hardware:
    if torch.cuda.is_available():
        return Hardware("cuda", 64, 1.5, max(1, CORES - 2), torch.cuda.is_bf16_supported(False))
    return Hardware("cpu", 8, 1.0, 1, bool(torch.cpu.get_capabilities().get("avx512_bf16")))
