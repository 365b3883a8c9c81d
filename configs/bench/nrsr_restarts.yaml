# Other ways out of a stall, on the four Nguyen problems where srlab's search meets one.
suites: [Nguyen-5, Nguyen-7, Nguyen-10, Nguyen-11]
irrelevant: [0]
seeds: 4
rows: 20020 # for the gate; the reward sees 20 of them
test_rows: 20
max_evaluations: 2000000

methods:
  NRSR:
    method: nrsr
    options:
      <<: &protocol
        formulas: {operators: [add, sub, mul, div, sin, cos, exp, log], max_constants: 0, min_length: 4}
        search: {rows: 20}
  Earlier restarts:
    method: nrsr
    options:
      <<: *protocol
      ppo: {restart_every: 200000}
  Earlier restarts, repeats rewarded:
    method: nrsr
    options:
      <<: *protocol
      ppo: {restart_every: 200000, reward_repeats: true}
  Twice the rate, earlier restarts:
    method: nrsr
    options:
      <<: *protocol
      ppo: {restart_every: 200000, learning_rate: 1.0e-3}
