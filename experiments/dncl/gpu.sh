#!/usr/bin/env bash
# All that needs a GPU, from the repository's folder: bash experiments/dncl/gpu.sh [tests] [profile] [ablation]
set -u
for part in ${*:-tests profile ablation}; do
    case $part in
    tests) python3 -m pytest --quiet --tb=short --numprocesses 8 -m cuda tests/training/test_cuda.py ;;
    profile)
        for compile in false true; do
            python3 experiments/dncl/gpu.py paper/dncl_univariate compile=$compile
        done
        ;;
    ablation) # The paper's network and data on one GPU, under a short schedule.
        python3 experiments/dncl/paper/ablation.py --config paper/dncl_univariate --seeds 1 --data-sets 5 \
            "optimizer={learning_rate: 4.0e-4, warmup_steps: 400, schedule: linear, decay_steps: ${STEPS:-4000}}" \
            "trainer={devices: 1, max_steps: ${STEPS:-4000}, log_every_n_steps: 500, gradient_clip_val: 1.0}" \
            checkpoint_every=100000
        ;;
    esac
done
