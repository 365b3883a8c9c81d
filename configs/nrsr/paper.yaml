# The search as published: a formula is rewarded each time it is drawn, and the policy never starts again.
# The gate is still srlab's.
extends: nrsr_nguyen

ppo: {reward_repeats: true, restart_every: null}
