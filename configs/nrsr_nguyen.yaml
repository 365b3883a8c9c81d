# NRSR on Nguyen-4 among 10 irrelevant columns, with the paper's data and operators.
# It has srlab's two changes to the search; nrsr/paper is without them.
method: nrsr

data: {problem: Nguyen-4, rows: 20020, irrelevant: 10}

formulas:
  operators: [add, sub, mul, div, sin, cos, exp, log]
  max_constants: 0
  min_length: 4

search: {rows: 20}
