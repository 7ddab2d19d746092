PYTHON ?= .venv/bin/python

build:
	flock /tmp/w/build.lock $(PYTHON) setup.py -q build_ext --inplace
.PHONY: build
