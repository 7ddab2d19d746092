#!/bin/sh
# Fuzzes a copy of the agent built with AddressSanitizer and UndefinedBehaviorSanitizer.
# Usage: [PYTHON=python] [FIRST_SEED=1000] fuzz/sanitized.sh BUILD_DIR SECONDS CAPTURE...
set -eu
[ $# -ge 3 ] || { sed -n 's/^# Usage/usage/p' "$0" >&2; exit 2; }
root=$(cd "$(dirname "$0")/.." && pwd)
python=${PYTHON:-$root/.venv/bin/python}
mkdir -p "$1"
copy=$(cd "$1" && pwd)
seconds=$2
shift 2

# Times are kept, so a second run in the same folder rebuilds only what changed.
tar -C "$root" --exclude='*.so' --exclude=__pycache__ -cf - \
    agent training models systemd setup.py pyproject.toml | tar -C "$copy" -xf -
sanitize="-fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all"
(cd "$copy" && CFLAGS=$sanitize LDFLAGS=$sanitize "$python" setup.py -q build_ext --inplace)

# Python itself is not sanitized, so the runtime must load first. It frees little at exit.
LD_PRELOAD="$(cc -print-file-name=libasan.so) $(cc -print-file-name=libstdc++.so.6)" \
    ASAN_OPTIONS=detect_leaks=0 PYTHONMALLOC=malloc PYTHONPATH="$copy/agent:$root/tests" \
    exec "$python" -m support.fuzzing "$seconds" "${FIRST_SEED:-1000}" "$@"
