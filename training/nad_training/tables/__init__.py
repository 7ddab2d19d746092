"""From tables as people have them to rows of numbers.

`reading` finds a file's cells, `columns` decides which to use, `dataset` joins files and their
labels, and `encoding` learns from the training rows how to make them a matrix.
"""
