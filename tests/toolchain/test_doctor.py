from pathlib import Path

from packaging.requirements import Requirement

from cnna.hardware import toml_files
from cnna.toolchain import doctor

# The first is TensorFlow under another name, and the second only holds a version back for hls4ml.
NOT_LOOKED_FOR = {"tensorflow-cpu", "quantizers"}


def test_it_looks_for_every_package_that_some_command_needs():
    """Or it would say that nothing is missing, and the command would then ask for one."""
    project = toml_files.read(Path(__file__).parents[2] / "pyproject.toml")["project"]
    extras = project["optional-dependencies"]
    (everything,) = map(Requirement, extras["all"])
    needed = {Requirement(line).name for extra in everything.extras for line in extras[extra]}
    assert needed - {finding.name for finding in doctor.examine()} == NOT_LOOKED_FOR
