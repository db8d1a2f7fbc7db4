"""A TensorFlow with none of the private switches, which logs by the real one's rules."""

import os

__version__ = "9.0.0"
_LEVEL = int(os.environ.get("TF_CPP_MIN_LOG_LEVEL", "0"))
_LOGS_MEMORY = "log_memory=2" in os.environ.get("TF_CPP_VMODULE", "").split(",")


def log(severity, text, source="bfc_allocator.cc"):
    if "IWE".index(severity) >= _LEVEL:
        os.write(2, f"{severity}0000 00:00:1798201313.659000   105 {source}:34] {text}\n".encode())


def free(allocation_id):
    if _LOGS_MEMORY:
        fields = f'allocation_id: {allocation_id} allocator_name: "cpu"'
        log("I", f"__LOG_MEMORY__ MemoryLogTensorDeallocation {{ {fields} }}", "log_memory.cc")
