"""Figure 5: R2, complexity and time on the 14 Feynman laws of one or two variables."""

from common import NOISE_LEVELS, parser_with_models, solved_by_width

if __name__ == "__main__":
    parser = parser_with_models(__doc__)
    parser.add_argument("--data-sets", type=int, default=10)
    args = parser.parse_args()
    runs = solved_by_width(args, feynman=True, noise=NOISE_LEVELS, data_sets=args.data_sets)
    table = runs.groupby("noise").agg(
        mean_r2=("r2_noisy", "mean"),
        median_r2=("r2_noisy", "median"),
        recovered=("recovered", "mean"),
        complexity=("complexity", "mean"),
        cpu_seconds=("cpu_seconds", "mean"),
    )
    print(table.round(4).to_string())
