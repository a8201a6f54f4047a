"""The program that `source` starts. It imports nothing of cnna, and so starts quickly."""

import pickle
import sys

from ai_edge_litert.interpreter import Interpreter


def serve() -> None:
    """Read a model and the inputs of each turn, and write the outputs of each."""
    model, turns = pickle.load(sys.stdin.buffer)
    results = []
    try:
        interpreter = Interpreter(model_content=model)
        inputs, outputs = interpreter.get_input_details(), interpreter.get_output_details()
        for port, array in zip(inputs, turns[0], strict=True):
            if tuple(port["shape"]) != array.shape:
                interpreter.resize_tensor_input(port["index"], array.shape)
        interpreter.allocate_tensors()
        for arrays in turns:
            for port, array in zip(inputs, arrays, strict=True):
                interpreter.set_tensor(port["index"], array)
            interpreter.invoke()
            results.append([interpreter.get_tensor(port["index"]) for port in outputs])
    except (RuntimeError, ValueError) as error:
        sys.exit(" ".join(str(error).split()))
    pickle.dump(results, sys.stdout.buffer)
