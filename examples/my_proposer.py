"""Has the search try a chirp in each column: `srlab solve TABLE --plugin THIS_FILE`."""

import srlab


@srlab.register_proposer("chirps")
class Chirps(srlab.Proposer):
    def propose(self, search):
        for column in search.columns:
            x, size = search.data.symbols[column], abs(search.X[:, column]).max()
            for rate in search.rng.uniform(0, 60, 20) / size**2:
                yield f"1.0*sin({rate}*{x}**2)"  # decimals are fitted
