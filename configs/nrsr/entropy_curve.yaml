# The paper's Figure 2b: step_entropy and path_entropy in metrics.csv. Run it again with ppo.path_entropy=0.
extends: nrsr/paper

data: {problem: Nguyen-12, irrelevant: 0}
