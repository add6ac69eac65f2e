"""Trains a six-layer TransformerEncoder, and prints a hash of its weights."""

import argparse
import hashlib

import torch

WIDTH, BATCH, LENGTH = 1024, 32, 512


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("steps", type=int)
    parser.add_argument("--sequence-first", action="store_true", help="the layers' own layout")
    parser.add_argument("--no-casts", action="store_true", help="bf16 weights, and no autocast")
    parser.add_argument("--exact", action="store_true", help="only deterministic kernels")
    parser.add_argument("--leave", type=int, metavar="MIB", help="take the card's other memory")
    options = parser.parse_args()

    torch.manual_seed(0)
    torch.use_deterministic_algorithms(options.exact)
    with torch.device("cuda"):
        layer = torch.nn.TransformerEncoderLayer(
            WIDTH, 16, 4 * WIDTH, activation="gelu", batch_first=not options.sequence_first
        )
        model = torch.nn.TransformerEncoder(layer, 6, enable_nested_tensor=False)
        shape = (LENGTH, BATCH, WIDTH) if options.sequence_first else (BATCH, LENGTH, WIDTH)
        x, y = torch.randn(shape), torch.randn(shape)
    if options.no_casts:
        model, x, y = model.bfloat16(), x.bfloat16(), y.bfloat16()
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4)
    ballast = []
    for step in range(options.steps):
        with torch.autocast("cuda", torch.bfloat16, enabled=not options.no_casts):
            loss = torch.nn.functional.mse_loss(model(x), y)
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        if step == 2 and options.leave:
            size = torch.cuda.mem_get_info()[0] - (options.leave << 20)
            ballast.append(torch.zeros(size, dtype=torch.uint8, device="cuda"))

    digest = hashlib.sha256()
    for weights in model.parameters():
        digest.update(weights.detach().float().cpu().numpy().tobytes())
    print(digest.hexdigest())


if __name__ == "__main__":
    main()
