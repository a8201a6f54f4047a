"""One module for each parser. Its `make(rng)` gives the files of an input, by their paths.

Its `judge()` runs in a folder that holds them. It returns if the result is right, raises CnnaError
if cnna refuses the input, and raises anything else for a fault.
"""

TARGETS = (
    "networks",
    "tflite",
    "onnx",
    "keras",
    "labels",
    "annotations",
    "boards",
    "configurations",
    "sweeps",
)
