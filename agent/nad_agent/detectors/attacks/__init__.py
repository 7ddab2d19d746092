"""Scans, floods and password guessing, as EBF and AE2 see them in snapshots."""

from nad_agent import DATA_FOLDER

MODELS = DATA_FOLDER / "models"
EBF, AE2 = "ebf", "ae2"
