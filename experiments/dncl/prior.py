"""What the shipped model's prior draws, and how often that is a benchmark's formula by chance.

python experiments/dncl/prior.py [DRAWS] [CONFIG]
"""

import sys
from collections import Counter

import numpy as np

from srlab.bench.suites import suites
from srlab.cli.dataset import formulas_of
from srlab.config import load_config
from srlab.data.skeletons import skeleton, skeleton_of_text
from srlab.dncl.batches import Batches
from srlab.dncl.run_config import DnclConfig
from srlab.dncl.vocabulary import Vocabulary

if __name__ == "__main__":
    config = load_config(DnclConfig, sys.argv[2] if len(sys.argv) > 2 else "dncl_science", [])
    vocabulary = Vocabulary.default(config.data.n_variables).extended(config.data.more_operators)
    batches = Batches(config.data, vocabulary, config.seed, "training")
    n_batches = int(sys.argv[1] if len(sys.argv) > 1 else 40_000) // config.data.batch_size
    drawn = [formula.expression for index in range(n_batches) for formula in batches.formulas(index)]
    counts = Counter(map(skeleton, drawn))
    sizes = np.abs(np.concatenate([expression.constants for expression in drawn]))
    print(f"{len(drawn):,} draws have {len(counts):,} skeletons and {np.mean(list(map(len, drawn))):.1f} tokens each")
    print("98% of the constants lie between {:.1g} and {:.1g}".format(*np.quantile(sizes, [0.01, 0.99])))
    for name, members in suites().items():
        skeletons = list(map(skeleton_of_text, formulas_of([name])))
        share = sum(counts[own] for own in set(skeletons)) / len(drawn)
        print(f"{name}: {sum(own in counts for own in skeletons)} of {len(members)} are drawn, in {share:.2%} of draws")
