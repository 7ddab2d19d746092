"""Tables and plots of the MMD-AE experiments."""

import math
from collections.abc import Sequence

import pandas as pd

from nad_training.reproduce.mmd_ae_methods import Control
from nad_training.results import Cell, Results
from nad_training.transfer.variants import Variant

# Mean AUC of table 4.2, then training hours and parameters of table 4.3.
_PAPER: dict[str, tuple[float, float, int]] = {
    Variant.AE: (0.713, 0.001, 25_117),
    Variant.SKL_AE: (0.757, 0.443, 150_702),
    Variant.SMD_AE: (0.780, 3.693, 150_702),
    Variant.MMD_AE: (0.836, 11.057, 150_702),
}
_NOT_IN_PAPER = (None, None, None)


def _auc_by_pair(runs: pd.DataFrame) -> pd.DataFrame:
    by_pair = runs.pivot(index=["source", "target"], columns="method", values="auc")
    return by_pair[list(runs["method"].unique())]


def auc(runs: pd.DataFrame, results: Results) -> None:
    by_pair = _auc_by_pair(runs)
    methods = list(by_pair.columns)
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
    rows = math.ceil(len(methods) / 3)
    with results.figure("auc", 12, 4 * rows) as figure:
        panels = figure.subplots(rows, 3, sharex=True, sharey=True)
        for axes in panels.flat[len(methods) :]:
            axes.set_visible(False)
        for axes, method in zip(panels.flat, methods, strict=False):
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


def gain(runs: pd.DataFrame, choosing_sources: Sequence[str], results: Results) -> None:
    """Each method against the autoencoders without transfer, apart for the sources chosen on."""
    by_pair = _auc_by_pair(runs).round(9)  # equal areas can differ in their last bit
    is_choosing = by_pair.index.isin(choosing_sources, level="source")
    groups = {"choosing": by_pair[is_choosing], "other": by_pair[~is_choosing], "all": by_pair}
    baselines = [method for method in (Control.SOURCE_ONLY, Variant.AE) if method in by_pair]
    results.say(f"The sources to choose settings on: {', '.join(choosing_sources)}.")
    results.metrics |= {"choosing_sources": list(choosing_sources), "by_sources": {}}
    for name, pairs in groups.items():
        figures = results.metrics["by_sources"][name] = {}
        rows: list[list[Cell]] = []
        for method, aucs in pairs.items():
            mean, perfect = aucs.mean(), int((aucs == 1).sum())
            against = {baseline: _tally(aucs - pairs[baseline]) for baseline in baselines}
            figures[method] = {"mean_auc": mean, "perfect": perfect, "against": against}
            tallies = ("{wins}-{ties}-{losses}".format_map(tally) for tally in against.values())
            rows.append([str(method), f"{mean:.4f}", perfect, *tallies])
        results.table(
            f"Wins-ties-losses in the {len(pairs)} pairs of {name} sources",
            ["Method", "Mean AUC", "Pairs at 1", *(f"Against {other}" for other in baselines)],
            rows,
        )


def _tally(lead: "pd.Series[float]") -> dict[str, int]:
    outcomes = {"wins": lead > 0, "ties": lead == 0, "losses": lead < 0}
    return {name: int(pairs.sum()) for name, pairs in outcomes.items()}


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
