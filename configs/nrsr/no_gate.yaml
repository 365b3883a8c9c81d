# The paper's "No NGM": the policy may use every column.
extends: nrsr_nguyen

gate: {enabled: false}
