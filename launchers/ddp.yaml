# Every GPU holds the whole model. Set --num_processes to the number of GPUs on all machines together.
compute_environment: LOCAL_MACHINE
distributed_type: MULTI_GPU
num_machines: 1
num_processes: 8
machine_rank: 0
rdzv_backend: static
same_network: true
