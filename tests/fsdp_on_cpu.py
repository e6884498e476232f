"""The real command, with FSDP switched on. Accelerate does that by itself only on a GPU."""

from accelerate import Accelerator, DistributedType, FullyShardedDataParallelPlugin
from torch.distributed.tensor import DTensor

from explore_rl.cli import main

prepare = Accelerator.prepare


def prepare_sharded(accelerator, *parts):
    accelerator.state.distributed_type = DistributedType.FSDP
    accelerator.state.fsdp_plugin = FullyShardedDataParallelPlugin()
    model, optimizer = prepare(accelerator, *parts)
    assert all(isinstance(parameter, DTensor) for parameter in model.parameters())
    return model, optimizer


if __name__ == "__main__":
    Accelerator.prepare = prepare_sharded
    main()
