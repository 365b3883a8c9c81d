"""Table 2, and R2 over noise for each suite (Figures 4 and C1)."""

import pandas as pd
from common import NOISE_LEVELS, parser_with_models, solved_by_width
from matplotlib.figure import Figure

PAPER = {  # clean, and at noise 0.1
    "Keijzer": (0.9880, 0.9674),
    "Koza": (1.0000, 0.9903),
    "Nguyen": (0.9997, 0.9135),
    "Constant": (0.8749, 0.7749),
    "Livermore": (0.9396, 0.8050),
    "R": (0.9990, 0.9885),
}


def by_suite(runs: pd.DataFrame, over_data_sets: str) -> pd.DataFrame:
    by_problem = runs.groupby(["suite", "noise", "problem"])["r2_noisy"].agg(over_data_sets)
    table = by_problem.groupby(["suite", "noise"]).mean().unstack().loc[list(PAPER)]
    return pd.concat([table, table.mean().to_frame("Average").T])


def curves(means: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(9, 4.5), layout="constrained")
    for panel, suite in zip(figure.subplots(2, 3, sharex=True, sharey=True).flat, PAPER):
        panel.plot(list(map(str, means.columns)), means.loc[suite], "o-", label="srlab, mean over data sets")
        panel.plot(["0.0", "0.1"], PAPER[suite], "s", color="grey", label="paper, best of 10")
        panel.set_title(suite)
    figure.legend(*panel.get_legend_handles_labels(), loc="outside upper center", ncols=2, frameon=False)
    figure.supxlabel("Noise")
    figure.supylabel("R2")
    return figure


if __name__ == "__main__":
    parser = parser_with_models(__doc__)
    parser.add_argument("--curve-data-sets", type=int, default=10, help="how many of the 10 the curves use")
    args = parser.parse_args()
    runs = solved_by_width(args, feynman=False, noise=(0.0, 0.1), data_sets=10)
    columns = {"best of 10": by_suite(runs, "max"), "mean": by_suite(runs, "mean")}
    print(pd.concat(columns, axis=1).round(4).to_string())
    print(f"CPU seconds a problem: mean {runs['cpu_seconds'].mean():.2f}, at most {runs['cpu_seconds'].max():.2f}")
    means = by_suite(solved_by_width(args, False, NOISE_LEVELS, args.curve_data_sets), "mean")
    print(means.round(4).to_string())
    curves(means).savefig(args.out / "noise_curves.png", dpi=80)
