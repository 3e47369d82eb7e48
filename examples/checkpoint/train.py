"""A PyTorch training loop that can be left alone: it survives crashes and hangs, on any number of ranks.

    radixrun --local-hosts 3 --on-failure restart-all --min-ranks 1 --regrow --hang-timeout 1m \\
      -x PATH -x OMP_NUM_THREADS=1 python examples/checkpoint/train.py /tmp/model.pt

All hosts must see the checkpoint's directory. The script runs under torchrun too.
"""

import argparse
import os
import signal
import threading
import time
from pathlib import Path

import torch
import torch.distributed as dist
from torch.distributed.elastic.multiprocessing.errors import record
from torch.nn.parallel import DistributedDataParallel

BATCH_SIZE = 96
STEPS_PER_CHECKPOINT = 20


def batch_of(step):
    """A step's data depends on the step alone, so that neither a restart nor a new size changes the result."""
    generator = torch.Generator().manual_seed(step)
    inputs = torch.randn(BATCH_SIZE, 8, generator=generator)
    return inputs, inputs.sum(dim=1, keepdim=True).sin()


def save(path, state):
    """A crash at any moment leaves a whole checkpoint: the old one or the new."""
    partial = path.with_name(path.name + ".partial")
    with partial.open("wb") as file:
        torch.save(state, file)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)


def beat():
    """Tells --hang-timeout that this rank still makes progress."""
    if "RADIXRUN_HEARTBEAT_FILE" in os.environ:
        Path(os.environ["RADIXRUN_HEARTBEAT_FILE"]).touch()


def on_any_rank(condition):
    flag = torch.tensor(int(condition))
    dist.all_reduce(flag, op=dist.ReduceOp.MAX)
    return bool(flag)


@record  # Puts an exception's traceback in radixrun's closing table.
def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("checkpoint", type=Path)
    parser.add_argument("--steps", type=int, default=400)
    parser.add_argument("--pause", type=float, default=0.05, help="seconds for each step, in place of real work")
    args = parser.parse_args()

    dist.init_process_group("gloo")
    rank, size = dist.get_rank(), dist.get_world_size()
    # The order of a sum differs with the number of ranks. In doubles, that does not show in the result.
    torch.set_default_dtype(torch.float64)
    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Linear(8, 32), torch.nn.Tanh(), torch.nn.Linear(32, 1))
    optimizer = torch.optim.Adam(model.parameters(), lr=0.003)

    # Rank 0 reads for all, because a network file system may still show an older checkpoint to the others.
    saved = [torch.load(args.checkpoint) if rank == 0 and args.checkpoint.exists() else None]
    dist.broadcast_object_list(saved)
    step = 0
    if saved[0]:
        step = saved[0]["step"]
        model.load_state_dict(saved[0]["model"])
        optimizer.load_state_dict(saved[0]["optimizer"])
    parallel = DistributedDataParallel(model)
    if rank == 0:
        print(f"starting at step {step}, world size {size}")

    # SIGTERM comes before a preemption, a regrowth or a time limit, and leaves --grace to save.
    told_to_stop = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: told_to_stop.set())

    while step < args.steps:
        inputs, targets = batch_of(step)
        errors = parallel(inputs[rank::size]) - targets[rank::size]
        optimizer.zero_grad()
        # DDP averages over the ranks, whose shares of the batch may differ in size.
        (errors.square().sum() * size / BATCH_SIZE).backward()
        optimizer.step()
        step += 1
        time.sleep(args.pause)
        beat()

        # The signal reaches the ranks at different times, and all must stop after the same step.
        stopping = on_any_rank(told_to_stop.is_set())
        if rank == 0 and (stopping or step % STEPS_PER_CHECKPOINT == 0 or step == args.steps):
            save(args.checkpoint, {"step": step, "model": model.state_dict(), "optimizer": optimizer.state_dict()})
            print(f"saved step {step}")
        if stopping:
            dist.destroy_process_group()
            raise SystemExit(128 + signal.SIGTERM)

    if rank == 0:
        inputs, targets = batch_of(args.steps)
        print(f"finished {step} steps with loss {(model(inputs) - targets).square().mean():.8f}")
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
