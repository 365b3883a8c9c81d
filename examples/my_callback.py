"""A callback of your own: it fades a loss in, and logs its weight.

srlab fit --config dncl_univariate 'plugins=[examples/my_callback.py]' 'callbacks=[{name: fade_in, steps: 500}]'
"""

from lightning.pytorch import Callback

from srlab import register_callback


@register_callback("fade_in")
class FadeIn(Callback):
    def __init__(self, loss: str = "contrastive", steps: int = 1000) -> None:
        self.loss, self.steps, self.batches = loss, steps, 0

    def on_train_start(self, trainer, module):
        self.full_weight = module.objective.weights[self.loss]

    def on_train_batch_start(self, trainer, module, batch, batch_idx):
        self.batches += 1
        weight = module.objective.weights[self.loss] = self.full_weight * min(1, self.batches / self.steps)
        module.log(f"weight_{self.loss}", weight)  # a column of metrics.csv

    # These two make a resumed run equal an unbroken one.
    def state_dict(self):
        return {"batches": self.batches}

    def load_state_dict(self, state_dict):
        self.batches = state_dict["batches"]
