"""The TFLite importer. To add an operator, write its function in `arithmetic` or `shapes`."""

from cnna.importers.from_tflite.model import import_tflite

__all__ = ["import_tflite"]
