import json

import numpy as np
import pandas as pd

from nad_training.cli import main


def flows(count=120, seed=0):
    """A small labelled table, in which `Bytes/s` tells the class."""
    rng = np.random.default_rng(seed)
    attack = rng.permutation(count) % 2
    return pd.DataFrame(
        {
            "Duration": rng.random(count).round(4),
            "Bytes/s": (rng.normal(1000, 50, count) * (1 + 30 * attack)).round(2),
            "Proto": rng.choice(["tcp", "udp"], count),
            "Label": np.where(attack, "Web Attack - XSS", "Benign"),
        }
    )


def save(frame, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    frame.to_csv(path, index=False)
    return path


def nad_train(*args, out):
    """Run a command that must succeed, and return its metrics."""
    assert main([*map(str, args), "--out", str(out)]) == 0
    return json.loads((out / "metrics.json").read_text())
