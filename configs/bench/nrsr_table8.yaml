# The settings of the paper's Table 8, as printed.
suites: [Nguyen]
irrelevant: [0]
seeds: 5
rows: 20020 # for the gate; the reward sees 20 of them
test_rows: 20
max_evaluations: 2000000

methods:
  Table 8:
    method: nrsr
    options:
      formulas: {operators: [add, sub, mul, div, sin, cos, exp, log], max_constants: 0, min_length: 4}
      search: {rows: 20}
      ppo: {reward_repeats: true, restart_every: null, learning_rate: 5e-5, step_entropy: 0.05}
