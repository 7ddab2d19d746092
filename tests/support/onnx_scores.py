import numpy as np
import onnxruntime


def onnx_scores(model, rows):
    """What onnxruntime makes of `rows`, given a model's bytes or path."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model, options)
    return session.run(["probabilities"], {"features": np.asarray(rows, np.float32)})[0]
