"""A DN-CL model as a proposer of the combined solver. Torch is imported only when the model is first needed."""

import sys
import time
from collections.abc import Iterable
from typing import TYPE_CHECKING

from srlab.dncl import SHIPPED_WIDTH
from srlab.errors import InputError, ctrl_c_put_off
from srlab.expr.expression import Expression
from srlab.search.proposers import Proposer
from srlab.search.state import Search

if TYPE_CHECKING:
    from srlab.dncl.checkpoint import TrainedModel

BEAMS = 12
SECONDS_FOR_IMPORT = 6.0  # torch takes about two, and with less left the search makes better use of them


class ModelProposer(Proposer):
    """Asks the model once about each set of columns that it can take.

    A checkpoint is read at once, so that a bad one fails before the search does any work. The shipped model is
    loaded only for a misfit, since that takes longer than most searches.
    """

    first_round = 2  # most exact laws fall in the first round, which is quicker than loading a model

    def __init__(self, checkpoint: str | None) -> None:
        self.model = None if checkpoint is None else _load(checkpoint)
        self.width = self.model.data.n_variables if self.model else SHIPPED_WIDTH
        self.failure = ""  # why the shipped model could not be read

    def propose(self, search: Search) -> Iterable[Expression]:
        columns, asked = search.columns, search.shared.setdefault("asked of the model", set())
        if not 0 < len(columns) <= self.width or columns in asked or self.failure:
            return ()
        if self.model is None:
            hurried = "torch" not in sys.modules and search.budget.deadline - time.monotonic() < SECONDS_FOR_IMPORT
            if hurried or not search.misfit:
                return ()
            try:
                self.model = _load(None)
            except InputError as error:
                self.failure = str(error)
                return ()
        from srlab.dncl.config import DecodingConfig
        from srlab.dncl.proposals import propose

        asked.add(columns)
        return propose(self.model, search.X, search.y, columns, DecodingConfig(width=BEAMS), search.rng)


def _load(checkpoint: str | None) -> "TrainedModel":
    with ctrl_c_put_off():  # half an import of torch cannot be undone or finished
        from srlab.dncl.checkpoint import load_model

        return load_model(checkpoint)
