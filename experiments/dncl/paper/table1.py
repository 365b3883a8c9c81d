"""Table 1: how often Nguyen-1 is recovered in 10 data sets, by one model and by any that ablation.py has trained."""

import pandas as pd
from common import NOISE_LEVELS, ablation_models, parser_with_models, solved

if __name__ == "__main__":
    args = parser_with_models(__doc__).parse_args()
    models = {args.univariate or "shipped": [args.univariate]}
    models |= {name: list(map(str, paths)) for name, paths in ablation_models(args.out).items() if paths}
    rates = {
        name: pd.concat(solved(["Nguyen-1"], path, NOISE_LEVELS, 10, args.out) for path in paths)
        .groupby("noise")["recovered"]
        .mean()
        for name, paths in models.items()
    }
    print((100 * pd.DataFrame(rates).T).round().to_string())
