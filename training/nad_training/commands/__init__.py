"""One module for each sub-command, with `add_arguments(parser)` and `run(args)`.

`run` may return an exit status. It imports the numeric libraries itself, so `--help` needs none.
"""
