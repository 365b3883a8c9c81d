# What each stage of the combined solver adds, on the Feynman formulas with noise and irrelevant columns.
suites: [Feynman]
noise: [0.01]
irrelevant: [5]
rows: 1000
time_limit: 2
methods:
  default: {method: auto}
  no screening: {method: auto, options: {screening: false}}
  no products: {method: auto, options: {products: false}}
  no pursuit: {method: auto, options: {pursuit: false}}
  no curves: {method: auto, options: {curves: false}}
  no local search: {method: auto, options: {local_search: false}}
  no noise model: {method: auto, options: {noise_model: false}}
  with the model: {method: auto, options: {model: true}}
