from tests.flows.overlay.amd import amd

__all__ = ["amd"]
