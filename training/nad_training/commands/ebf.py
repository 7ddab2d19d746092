"""`nad-train ebf`"""

import argparse
from pathlib import Path

from nad_training.commands import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "tables", type=Path, nargs="+", metavar="TABLE", help="CSV files with the same columns"
    )
    options.add_column_options(parser)
    options.add_run_options(parser)
    options.add_jobs_option(parser)
    options.add_number(parser, "--trees", 50, "trees in each of the two forests")
    options.add_number(parser, "--depth", 20, "greatest depth of those trees")
    options.add_number(parser, "--rounds", 100, "rounds of boosting")
    options.add_number(parser, "--folds", 5, "folds that train the meta-learner", least=2)
    parser.add_argument(
        "--pca", type=options.whole_number(1), metavar="N", help="train on N principal components"
    )


def run(args: argparse.Namespace) -> None:
    from nad_training.ebf.estimator import ExtraBoostingForest
    from nad_training.ebf.from_tables import train_on_dataset
    from nad_training.results import Results
    from nad_training.tables.columns import Choice
    from nad_training.tables.dataset import load_dataset
    from nad_training.tables.reading import read_table

    choice = Choice(args.label, tuple(args.drop), tuple(args.keep))
    dataset = load_dataset([read_table(path) for path in args.tables], choice)
    model = ExtraBoostingForest(
        n_trees=args.trees,
        max_depth=args.depth,
        boosting_rounds=args.rounds,
        folds=args.folds,
        n_jobs=args.jobs,
        random_state=args.seed,
        verbose=True,
    )
    results = Results(args.out, args.seed)
    train_on_dataset(dataset, model, args.pca, results)
    results.write()
