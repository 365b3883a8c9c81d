"""`keep_checkpoints`: earlier checkpoints and the best one, as further names for the files that a run writes anyway."""

import os
import re
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from srlab.files import replacing
from srlab.training.folder import KEPT


class Keeper:
    """Keeps the last `count`, and the one that is highest in `metrics`, of which each breaks the ties of the last."""

    def __init__(self, count: int, metrics: Sequence[str]) -> None:
        self.count, self.metrics = count, list(metrics)
        self.best: dict[str, float] = {}

    def is_best(self, logged: Mapping[str, Any]) -> bool:
        score = {name: float(logged[name]) for name in self.metrics if name in logged}
        is_comparable = score.keys() == self.best.keys()  # A resume may have changed the validation.
        improved = bool(self.count and score) and (not is_comparable or [*score.values()] > [*self.best.values()])
        self.best = score if improved else self.best
        return improved

    def keep(self, checkpoint: Path, step: int | None, is_best: bool) -> None:
        """With no `step`, it is kept only as the best."""
        if not self.count:
            return
        folder = checkpoint.parent / KEPT
        folder.mkdir(exist_ok=True)
        if is_best:
            _link(checkpoint, folder / "best.ckpt")
        if step is not None:
            _link(checkpoint, folder / f"step-{step}.ckpt")
        steps = [int(match[1]) for name in os.listdir(folder) if (match := re.fullmatch(r"step-(\d+)\.ckpt", name))]
        for old in sorted(steps)[: -self.count]:
            (folder / f"step-{old}.ckpt").unlink()


def _link(source: Path, target: Path) -> None:
    partial = target.with_name(f".{target.name}.partial")
    try:
        partial.unlink(missing_ok=True)
        partial.hardlink_to(source)
        partial.replace(target)
    except OSError:  # a disk without hard links
        with source.open("rb") as original, replacing(target, "wb") as copy:
            shutil.copyfileobj(original, copy)
