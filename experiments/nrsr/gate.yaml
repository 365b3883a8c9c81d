# How often the gate keeps exactly the real columns.
problems: [classic]
settings:
  5 irrelevant: {irrelevant: 5}
  10 irrelevant: {irrelevant: 10}
  20 irrelevant: {irrelevant: 20}
  500 rows: {irrelevant: 10, rows: 500}
  noise 0.1: {irrelevant: 10, noise: 0.1}
