# NRSR on a table of your own, with the settings of `srlab solve`:
#   srlab fit --config nrsr_table data.table=FILE [data.target=COLUMN]
# Without data.table, it takes a benchmark problem that has constants.
method: nrsr

data: {problem: Constant-7, rows: 2000, irrelevant: 20}

search: {budget: 200000}
