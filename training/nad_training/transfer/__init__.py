"""MMD-AE (Vu, chapter 4) and its baselines: a classifier for a target that has no labels.

AE1 reads the labelled *source* and AE2 the *target*. AE2's encoder is the classifier.
"""
