# NRSR on Nguyen-4 among 10 irrelevant columns, under the paper's protocol.
method: nrsr

data: {problem: Nguyen-4, rows: 20020, irrelevant: 10}

formulas:
  operators: [add, sub, mul, div, sin, cos, exp, log]
  max_constants: 0
  min_length: 4

search: {rows: 20}
