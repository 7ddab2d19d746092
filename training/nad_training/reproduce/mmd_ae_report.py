"""Tables and plots of the MMD-AE experiments."""

import pandas as pd

from nad_training.results import Results
from nad_training.transfer.variants import Variant

# Mean AUC of table 4.2, then training hours and parameters of table 4.3.
_PAPER: dict[str, tuple[float, float, int]] = {
    Variant.AE: (0.713, 0.001, 25_117),
    Variant.SKL_AE: (0.757, 0.443, 150_702),
    Variant.SMD_AE: (0.780, 3.693, 150_702),
    Variant.MMD_AE: (0.836, 11.057, 150_702),
}
_NOT_IN_PAPER = (None, None, None)


def auc(runs: pd.DataFrame, results: Results) -> None:
    methods = list(runs["method"].unique())
    by_pair = runs.pivot(index=["source", "target"], columns="method", values="auc")[methods]
    results.metrics |= {
        "pairs": len(by_pair),
        "mean_auc": by_pair.mean().to_dict(),
        "paper_mean_auc": {method: figures[0] for method, figures in _PAPER.items()},
        "auc_by_pair": by_pair.reset_index().to_dict("records"),
    }
    results.table(
        f"AUC on the target, over {len(by_pair)} pairs",
        ["Method", "Mean", "Paper's mean", "Median", "Least", "Pairs below 0.5"],
        [
            [
                method,
                by_pair[method].mean(),
                _PAPER.get(method, _NOT_IN_PAPER)[0],
                by_pair[method].median(),
                by_pair[method].min(),
                int((by_pair[method] < 0.5).sum()),
            ]
            for method in methods
        ],
    )
    with results.figure("auc", 12, 8) as figure:
        panels = figure.subplots(2, 3, sharex=True, sharey=True)
        for axes, method in zip(panels.flat, methods, strict=True):
            grid = runs[runs["method"] == method].pivot(
                index="target", columns="source", values="auc"
            )
            image = axes.imshow(grid, cmap="RdBu", vmin=0, vmax=1)
            numbers = range(len(grid))
            axes.set_title(f"{method}: mean {by_pair[method].mean():.3f}")
            axes.set_xticks(numbers, [str(n + 1) for n in numbers])
            axes.set_yticks(numbers, [f"{name} ({n + 1})" for n, name in enumerate(grid.index)])
        figure.supxlabel("source device")
        figure.supylabel("target device")
        figure.colorbar(image, ax=panels, label="AUC", shrink=0.6)


def cost(runs: pd.DataFrame, results: Results) -> None:
    measures = ["train_cpu_seconds", "predict_cpu_us_per_row", "parameters"]
    means = runs.groupby("method", sort=False)[measures].mean()
    rows = {
        str(method): (train, predict, None if pd.isna(parameters) else round(parameters))
        for method, train, predict, parameters in means.itertuples()
    }
    results.metrics["cost"] = {m: dict(zip(measures, row, strict=True)) for m, row in rows.items()}
    results.table(
        "Time and size, mean of all pairs",
        [
            "Method",
            "Training, CPU s",
            "Scoring, CPU us a row",
            "Parameters",
            "Paper's training, h",
            "Paper's parameters",
        ],
        [[method, *row, *_PAPER.get(method, _NOT_IN_PAPER)[1:]] for method, row in rows.items()],
    )


def layers(curves: pd.DataFrame, pair: str, results: Results) -> None:
    # Batches make the gap jump from step to step, so its last value alone would say little.
    late = curves[curves["step"] > 0.8 * curves["step"].max()]
    by_seed = late.groupby(["layers", "seed"])["mmd"].mean()
    summary = by_seed.groupby("layers").agg(["mean", "min", "max"])
    results.metrics["mmd_by_transfer_layers"] = summary.to_dict("index")
    results.table(
        f"MMD between the bottlenecks in the last fifth of training, {pair}",
        ["Layers aligned", f"Mean of {curves['seed'].nunique()} seeds", "Least", "Most"],
        [[count, *(f"{gap:.4f}" for gap in gaps)] for count, *gaps in summary.itertuples()],
    )
    with results.figure("transfer-layers", 7, 4) as figure:
        axes = figure.subplots()
        for count, curve in curves.groupby("layers"):
            axes.plot(curve.groupby("step")["mmd"].mean(), label=str(count))
        axes.set(title=pair, xlabel="step", ylabel="MMD between the bottlenecks, mean of seeds")
        axes.legend(title="layers aligned")
