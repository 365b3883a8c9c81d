# srlab's search among ten irrelevant columns, with no gate (the paper's Table 2a).
suites: [Nguyen]
irrelevant: [10]
seeds: 3
rows: 20020 # for the gate; the reward sees 20 of them
test_rows: 20
max_evaluations: 2000000

methods:
  No gate:
    method: nrsr
    options:
      formulas: {operators: [add, sub, mul, div, sin, cos, exp, log], max_constants: 0, min_length: 4}
      search: {rows: 20}
      gate: {enabled: false}
