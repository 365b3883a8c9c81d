# NRSR with the settings of `srlab solve`, for a table of your own.
# Add data.table=FILE, and data.target=COLUMN unless that is the last. Without, it takes a problem with constants.
method: nrsr

data: {problem: Constant-7}

search: {budget: 200000}
