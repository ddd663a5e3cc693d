"""Cases for softmax.hlsl. hlslkit writes a line for each permutation, and reads a line of cases."""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np


def make_case(request: dict[str, Any], rows: int, columns: int) -> dict[str, Any]:
    random = np.random.default_rng([request["seed"], rows, columns])
    logits = random.normal(scale=3, size=(rows, columns)).astype(np.float32)
    shifted = logits.astype(np.float64) - logits.max(axis=1, keepdims=True)
    log_softmax = shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))

    name = f"{rows}x{columns}"
    given = Path(request["folder"], f"{name}-input.npy")
    expected = Path(request["folder"], f"{name}-expected.npy")
    np.save(given, logits)
    np.save(expected, log_softmax if request["values"]["LOG"] else np.exp(log_softmax))
    return {
        "name": name,
        "groups": ["div_ceil(Rows, GROUP_SIZE)"],
        "params": {"Rows": rows, "Columns": columns},
        "buffers": {"Input": {"npy": str(given)}, "Output": {"len": rows * columns}},
        "expect": {"Output": {"npy": str(expected), "rel": 1e-4, "abs": 1e-5}},
    }


def main() -> None:
    for line in sys.stdin:
        request = json.loads(line)
        threads = request["group_size"][0]
        shapes = [(1, 1), (threads - 1, 7), (threads + 1, 100)]
        print(json.dumps([make_case(request, *shape) for shape in shapes]), flush=True)


if __name__ == "__main__":
    main()
