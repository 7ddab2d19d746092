"""onnxruntime, set up for a sensor: one quiet thread, and no telemetry."""

import ctypes
import os
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

# Recent builds send usage reports and keep a device id, unless told not to before they load.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime

VERSION: str = onnxruntime.__version__


class Session:
    def __init__(self, model: bytes) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        options.log_severity_level = 4  # its errors are also raised
        self._session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
        # Parsing the trees leaves much freed memory, which glibc would keep.
        with suppress(AttributeError):
            ctypes.CDLL(None).malloc_trim(0)

    def probabilities(self, rows: NDArray[np.float32]) -> NDArray[np.float32]:
        [probabilities] = self._session.run(["probabilities"], {"features": rows})
        return np.asarray(np.clip(probabilities, 0, 1))
