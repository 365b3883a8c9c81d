# DN-CL for two variables, sized for a laptop.
extends: dncl_univariate.yaml

data:
  n_variables: 2
  min_points: 12
  max_points: 200

optimizer: {decay_steps: 12000}
