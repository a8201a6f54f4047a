import numpy as np

from cnna import CnnaError
from cnna.train.checkpoint import Checkpoint

RUN = {"seed": 0}


def test_damage_to_any_header_is_named_or_does_no_harm(tmp_path):
    """The array is so long that NumPy parses its header before the zip's checksum is due."""
    path, weights = tmp_path / "net.checkpoint.npz", np.arange(2000, dtype=np.float32)
    Checkpoint(RUN, [], [weights], [], None).save(path)
    whole, refused = path.read_bytes(), 0
    for place in (*range(200), *range(-150, 0)):
        for bit in (1, 2, 32):
            damaged = bytearray(whole)
            damaged[place] ^= bit
            path.write_bytes(damaged)
            try:
                (found,) = Checkpoint.load(path, RUN).variables
            except CnnaError as error:
                assert "--restart" in str(error)
                refused += 1
            else:
                np.testing.assert_array_equal(found, weights, strict=True)
    assert refused > 300
