"""Times PyTorch on the shapes of the NNE kernels' `round` cases, for docs/benchmarks.md."""

import statistics
from collections.abc import Callable

import torch

COPIES = 4


def report(name: str, moved: int, shape: list[int], work: Callable[[torch.Tensor], object]) -> None:
    inputs = [torch.rand(shape, device="cuda") for _ in range(COPIES)]
    events = [[torch.cuda.Event(enable_timing=True) for _ in range(2)] for _ in range(200)]
    for turn, (start, end) in enumerate(events):
        start.record()
        work(inputs[turn % COPIES])
        end.record()
    torch.cuda.synchronize()
    milliseconds = statistics.median(start.elapsed_time(end) for start, end in events[50:])
    print(f"{name}: {2 * 4 * moved / milliseconds / 1e6:.0f} GB/s")


def main() -> None:
    count = 49152 * 768
    picks = torch.randint(50257, [32768], device="cuda")
    scale, bias = torch.rand(2, 768, device="cuda")
    report("copy", count, [count], torch.clone)
    report("relu", count, [count], torch.relu)
    report("split", count, [16, 1024, 2304], lambda x: [part.contiguous() for part in x.split(768, 2)])
    report("gather", 32768 * 768, [50257, 768], lambda x: x.index_select(0, picks))
    report("layer norm", count, [49152, 768], lambda x: torch.layer_norm(x, [768], scale, bias))


if __name__ == "__main__":
    main()
