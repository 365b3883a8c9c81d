# NRSR's loss as the paper and its code have it: a formula is rewarded each time it is drawn.
extends: nrsr_nguyen

ppo: {reward_repeats: true}
