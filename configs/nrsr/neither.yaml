# The paper's "No MPE / PPO", with the step weight of its Table 8. With 0.03 it would be HESL.
extends: nrsr/paper

ppo: {updates: 1, path_entropy: 0, step_entropy: 0.05}
