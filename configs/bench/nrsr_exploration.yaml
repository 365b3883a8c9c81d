# The share of distinct formulas, EER, on Nguyen-5 (the paper's Table 4).
suites: [Nguyen-5]
irrelevant: [0]
seeds: 5
rows: 20020 # for the gate; the reward sees 20 of them
test_rows: 20
max_evaluations: 2000000

methods:
  NRSR:
    method: nrsr
    options:
      <<: &protocol
        formulas: &formulas {operators: [add, sub, mul, div, sin, cos, exp, log], max_constants: 0, min_length: 4}
        search: {rows: 20}
  As published:
    method: nrsr
    options:
      <<: *protocol
      ppo: {<<: &paper {reward_repeats: true, restart_every: null}}
  HESL:
    method: nrsr
    options:
      <<: *protocol
      gate: {enabled: false}
      ppo: {<<: *paper, updates: 1, path_entropy: 0}
  DSR:
    method: nrsr
    options:
      <<: *protocol
      gate: {enabled: false}
      formulas: {<<: *formulas, max_length: 30, priors: [inverse, trig]}
      ppo: {<<: *paper, updates: 1, path_entropy: 0, step_entropy: 0.005, step_entropy_decay: 1}
