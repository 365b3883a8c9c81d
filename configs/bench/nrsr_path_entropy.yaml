# The weight of the path entropy, on Nguyen-7 (the paper's Figure 2a).
suites: [Nguyen-7]
irrelevant: [0]
seeds: 5
rows: 20020 # for the gate; the reward sees 20 of them
test_rows: 20
max_evaluations: 2000000

methods:
  Path weight 0:
    method: nrsr
    options:
      <<: &protocol
        formulas: {operators: [add, sub, mul, div, sin, cos, exp, log], max_constants: 0, min_length: 4}
        search: {rows: 20}
      ppo: {<<: &paper {reward_repeats: true, restart_every: null}, path_entropy: 0}
  Path weight 0.01:
    method: nrsr
    options:
      <<: *protocol
      ppo: {<<: *paper, path_entropy: 0.01}
  Path weight 0.02:
    method: nrsr
    options:
      <<: *protocol
      ppo: {<<: *paper}
  Path weight 0.03:
    method: nrsr
    options:
      <<: *protocol
      ppo: {<<: *paper, path_entropy: 0.03}
  Path weight 0.04:
    method: nrsr
    options:
      <<: *protocol
      ppo: {<<: *paper, path_entropy: 0.04}
  Path weight 0.05:
    method: nrsr
    options:
      <<: *protocol
      ppo: {<<: *paper, path_entropy: 0.05}
  Path weight 0.06:
    method: nrsr
    options:
      <<: *protocol
      ppo: {<<: *paper, path_entropy: 0.06}
