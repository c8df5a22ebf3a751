"""The one place that imports ONNX Runtime."""

import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read at import: without it the Linux wheel uploads usage data

from onnxruntime import InferenceSession, SessionOptions
from onnxruntime.capi import onnxruntime_pybind11_state as _state

__all__ = ["ONNX_ERRORS", "InferenceSession", "open_session"]

# They share no base class of their own.
ONNX_ERRORS = tuple(kind for kind in vars(_state).values() if isinstance(kind, type) and issubclass(kind, Exception))


def open_session(model: bytes) -> InferenceSession:
    options = SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1  # idle threads would spin
    options.log_severity_level = 4  # failures arrive as exceptions
    options.enable_mem_pattern = False  # it would keep a plan for every block size ever seen
    # A model may name files that hold its weights. They are then sought where no file can be.
    options.add_session_config_entry("session.model_external_initializers_file_folder_path", os.devnull)
    return InferenceSession(model, options, providers=["CPUExecutionProvider"], enable_fallback=0)
