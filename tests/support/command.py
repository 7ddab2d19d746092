"""`nad-agent` as a user runs it."""

import subprocess
import sysconfig
from pathlib import Path

NAD_AGENT = (str(Path(sysconfig.get_path("scripts"), "nad-agent")),)
NAD_CTL = str(Path(NAD_AGENT[0]).with_name("nad-ctl"))


def run_agent(*arguments, prefix=(), **options):
    command = [*prefix, *NAD_AGENT, *map(str, arguments)]
    return subprocess.run(
        command, capture_output=True, text=True, check=False, timeout=120, **options
    )
