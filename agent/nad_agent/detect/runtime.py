"""onnxruntime, set up for a sensor: one quiet thread, and no telemetry."""

import os

# Recent builds send usage reports and keep a device id, unless told not to before they load.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime

VERSION: str = onnxruntime.__version__


def open_session(model: bytes) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.log_severity_level = 4  # its errors are also raised
    return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
