#!/usr/bin/env bash
# sbatch examples/slurm.sbatch [key=value ...], from an environment in which srlab is installed.
# Add your cluster's --partition and --account. The working directory must be on a disk that all nodes share.
#SBATCH --job-name=srlab
#SBATCH --nodes=1
#SBATCH --ntasks-per-node=4
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=8
#SBATCH --time=24:00:00
#SBATCH --signal=USR1@300
#SBATCH --requeue
#SBATCH --open-mode=append

# Five minutes before the limit, SIGUSR1 makes srlab save and requeue the job. Pre-emption's SIGTERM makes it save.
# With --resume the run folder is named after the job, so a requeued job finds its checkpoint.
srun --kill-on-bad-exit=1 srlab fit --config paper/dncl_univariate --resume \
    trainer.devices="$SLURM_NTASKS_PER_NODE" "$@"
