# The paper's "No NGM": srlab's search, free to use every column.
extends: nrsr_nguyen

gate: {enabled: false}
