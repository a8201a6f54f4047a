"""The Keras importer. To add a layer, write its function in `layers`; an operator, in `functions`.

It reads configs and weights itself. Keras only checks the result, and never sees a file's config
before `source` has cleaned it.

`model` is the way in. It is not imported here, so that the TFLite importer can use `functions`
without h5py.
"""
