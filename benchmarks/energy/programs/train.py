"""Trains a small network for STEPS steps; under torch.profiler, if its trace is given a file."""

import sys

import torch


def train(steps: int) -> None:
    torch.manual_seed(0)
    layers = [torch.nn.Linear(512, 2048), torch.nn.ReLU(), torch.nn.Linear(2048, 10)]
    model = torch.nn.Sequential(*layers).cuda()
    optimizer = torch.optim.Adam(model.parameters())
    x, y = torch.randn(4096, 512), torch.randint(10, (4096,))
    for _ in range(steps):
        with torch.cuda.nvtx.range("forward"):
            loss = torch.nn.functional.cross_entropy(model(x.cuda()), y.cuda())
        with torch.cuda.nvtx.range("backward"):
            loss.backward()
        with torch.cuda.nvtx.range("update"):
            optimizer.step()
            optimizer.zero_grad()
    torch.cuda.synchronize()


def main(steps: int, trace: str | None = None) -> None:
    # The context starts here, which launches nothing.
    torch.cuda.synchronize()
    if trace is None:
        train(steps)
        return
    with torch.profiler.profile() as profiler:
        train(steps)
    profiler.export_chrome_trace(trace)


if __name__ == "__main__":
    main(int(sys.argv[1]), *sys.argv[2:])
