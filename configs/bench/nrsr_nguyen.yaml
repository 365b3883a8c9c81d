# NRSR on the Nguyen suite, clean and among irrelevant columns (the paper's Tables 1 and 5).
# This is srlab's search, which rewards a formula once and restarts; nrsr_ablations has the published one.
suites: [Nguyen]
irrelevant: [0, 10]
seeds: 10
rows: 20020 # for the gate; the reward sees 20 of them
test_rows: 20
max_evaluations: 2000000

methods:
  NRSR:
    method: nrsr
    options:
      formulas: {operators: [add, sub, mul, div, sin, cos, exp, log], max_constants: 0, min_length: 4}
      search: {rows: 20}
