"""NVIDIA's wheels beside PyTorch's, and a GPU that cannot load the kernels."""

from importlib.metadata import requires

import pytest
from packaging.requirements import Requirement

from support import REAL_GPU, run_python

PARTS = ["cuda-cupti", "cuda-nvrtc", "cuda-runtime", "nvjitlink"]


@pytest.mark.parametrize(
    ("extra", "suffix", "taken", "refused"),
    [
        ("cuda12", "-cu12", ["12.6.77", "12.8.90", "12.9.79"], "13.0.88"),
        ("cuda13", "", ["13.0.88", "13.2.86", "13.9.0"], "14.0.0"),
    ],
)
def test_an_extra_takes_whichever_minor_release_pytorch_pins(extra, suffix, taken, refused):
    needs = map(Requirement, requires("woodlot"))
    own = {n.name: n.specifier for n in needs if n.marker and n.marker.evaluate({"extra": extra})}
    assert sorted(own) == [f"nvidia-{part}{suffix}" for part in PARTS]
    for versions in own.values():
        assert list(versions.filter([*taken, refused])) == taken


@pytest.mark.gpu
@pytest.mark.skipif(REAL_GPU, reason="needs a driver that refuses modules")
def test_kernels_that_do_not_load_send_auto_to_the_cpu_and_fail_a_named_gpu():
    source = """
        import numpy as np, pytest, woodlot
        X, y = np.float32([[0], [1], [2]]), [0, 1, 1]
        with pytest.warns(RuntimeWarning, match="using the CPU: .* could not be loaded"):
            model = woodlot.DecisionTreeClassifier().fit(woodlot.to_device(X), y)
        print(model.device_, model.predict(X))
        with pytest.raises(RuntimeError, match="could not be loaded on the GPU"):
            woodlot.DecisionTreeClassifier(device="cuda").fit(X, y)
    """
    assert run_python(source, WOODLOT_EMULATOR_MODULES="0") == "cpu [0 1 1]\n"
