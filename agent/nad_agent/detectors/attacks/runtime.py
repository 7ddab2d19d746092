"""onnxruntime, set up for a sensor: one quiet thread, and no telemetry."""

import ctypes
import os
from contextlib import suppress

# Recent builds send usage reports and keep a device id, unless told not to before they load.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime

VERSION: str = onnxruntime.__version__


def open_session(model: bytes) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.log_severity_level = 4  # its errors are also raised
    session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    # Parsing the trees leaves over 30 MB of freed memory, which glibc would keep.
    with suppress(AttributeError):
        ctypes.CDLL(None).malloc_trim(0)
    return session
