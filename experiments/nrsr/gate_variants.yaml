# The rest of the paper's Table 3, and srlab's departures undone. All but the first have 10 irrelevant columns.
problems: [classic]
settings:
  3 irrelevant: {irrelevant: 3}
  no second look: {gate: {second_look: false}}
  last epoch: {gate: {average: false}}
  Otsu x 1.0: {gate: {second_look: false, decoys: 0, otsu_scale: 1.0}}
  Otsu x 1.05: {gate: {second_look: false, decoys: 0}}
  Otsu x 1.1: {gate: {second_look: false, decoys: 0, otsu_scale: 1.1}}
  lambda 0.1: {gate: {l0_weight: 3.90625e-4}} # 0.1 / 256
  lambda 0.5: {gate: {l0_weight: 1.953125e-3}}
  Table 7: {gate: {scaling: range, second_look: false, decoys: 0, hidden_size: 128, steps_per_epoch: 63, learning_rate: 1e-3}}
