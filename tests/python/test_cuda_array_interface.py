"""GPU arrays that have `__cuda_array_interface__` and no DLPack, as Numba's and cuDF's do."""

import ctypes
import gc
import weakref

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import woodlot
from support import REAL_GPU, data, make, run_python
from tensors import Tensor, call, own_stream, pinned

pytestmark = pytest.mark.gpu

TWICE = 'extern "C" __global__ void twice(float* items) { items[threadIdx.x] *= 2; }'


class Described:
    """A view of `base` on GPU 0, whose cells are still being written on a stream of its own."""

    def __init__(self, base, view=lambda base: base, **changes):
        self.memory = memory = Tensor(base, view)
        host, start, stream = memory.host, memory.base.ctypes.data, own_stream()
        call("cuMemcpyHtoDAsync_v2", memory.address, start, base.nbytes, stream)
        self.__cuda_array_interface__ = {
            "version": 3,
            "shape": host.shape,
            "typestr": host.dtype.str,
            "data": (memory.address.value + host.ctypes.data - start, False),
            "strides": None if host.flags.c_contiguous else host.strides,
            "stream": stream,
            **changes,
        }


def read(array):
    """The cells of a compact array, through its interface alone."""
    interface = array.__cuda_array_interface__
    assert (interface["version"], interface["strides"], interface["stream"]) == (3, None, None)
    host = pinned(interface["shape"], interface["typestr"])
    call("cuMemcpyDtoHAsync_v2", host.ctypes.data, interface["data"][0], host.nbytes, own_stream())
    call("cuStreamSynchronize", own_stream())
    return host


@pytest.mark.parametrize("device", ["auto", "cpu"])
@pytest.mark.parametrize("view", [lambda a: a, lambda a: a[::-2, 1:]], ids=["whole", "strided"])
def test_an_estimator_reads_features_targets_and_weights(view, device):
    model, expected = (make("DecisionTreeRegressor", device=on) for on in (device, "cpu"))
    X, y = data(model, rows=60)
    y = y[: len(view(X))]
    weights = np.arange(len(y)) % 3 + 1
    model.fit(Described(X, view), Described(y), sample_weight=Described(weights))
    expected.fit(view(X), y, sample_weight=weights)
    assert model.device_ == ("cuda:0" if device == "auto" else "cpu")
    assert model.fingerprint() == expected.fingerprint()
    assert_array_equal(model.predict(Described(X, view)), expected.predict(view(X)), strict=True)


@pytest.mark.parametrize("changes", [{}, {"stream": None}, {"version": 1, "stream": None}])
def test_an_array_is_read_after_its_queued_work_even_if_it_names_no_stream(changes):
    keys = np.random.default_rng(0).random(100, np.float32)
    found = woodlot.sort(Described(keys, **changes))
    assert isinstance(found, woodlot.DeviceArray)
    assert_array_equal(read(found), np.sort(keys), strict=True)


def test_a_library_whose_from_dlpack_takes_only_capsules_gets_a_device_array():
    # cuDF is such a library. Here the array passes for one of `tensors`, which has that function.
    column = type("Series", (Described,), {"__module__": "tensors"})(np.float32([2, 1]))
    assert_array_equal(woodlot.sort(column).to_numpy(), [1, 2])


def test_an_empty_array_needs_no_address():
    empty = Described(np.float32([1]), lambda a: a[:0], data=(0, False))
    assert woodlot.sort(empty).__cuda_array_interface__["data"] == (0, False)


def test_a_kernel_writes_in_place_and_lets_go_of_the_array():
    items = Described(np.float32([1, 2, 3]), stream=None)
    woodlot.Kernel(TWICE, "twice")(items, grid=1, block=3)
    assert_array_equal(read(items), [2, 4, 6])
    alive = weakref.ref(items)
    del items
    gc.collect()
    assert alive() is None


def test_a_device_array_is_finished_when_it_is_described():
    items = woodlot.to_device(np.float32([1, 2, 3]))
    woodlot.Kernel(TWICE, "twice")(items, grid=1, block=3)
    assert_array_equal(read(items), [2, 4, 6])


@pytest.mark.parametrize(
    ("changes", "error", "words"),
    [
        ({"mask": object()}, TypeError, "mask of nulls"),
        ({"typestr": "<M8[ns]"}, TypeError, "datetime64"),
        ({"typestr": ">f8"}, TypeError, ">f8"),
        ({"strides": (12,)}, ValueError, "not aligned"),
        ({"strides": (8, 8)}, ValueError, "do not fit the shape"),
        ({"data": (ctypes.addressof(ctypes.c_double()), False)}, ValueError, "not in a GPU's"),
    ],
)
def test_what_cannot_be_read_is_named(changes, error, words):
    with pytest.raises(error, match=words):
        woodlot.sum(Described(np.zeros(4), **changes))


@pytest.mark.skipif(REAL_GPU, reason="needs a second GPU")
def test_the_gpu_is_the_one_that_holds_the_address():
    source = """
        import types, woodlot
        held = woodlot.to_device([2, 1], device="cuda:1")
        bare = types.SimpleNamespace(__cuda_array_interface__=held.__cuda_array_interface__)
        print(woodlot.to_device(bare).device)
    """
    assert run_python(source, WOODLOT_EMULATOR_DEVICES="2") == "cuda:1\n"


@pytest.mark.skipif(not REAL_GPU, reason="needs a real GPU")
@pytest.mark.parametrize("name", ["cupy", "torch"])
def test_real_libraries_give_and_take_it(name):
    library = pytest.importorskip(name)
    on_gpu = {"device": "cuda"} if name == "torch" else {}
    keys = library.asarray([3.0, 1.0, 2.0], **on_gpu)

    def bare(array):
        return type("Bare", (), {"__cuda_array_interface__": array.__cuda_array_interface__})()

    found = woodlot.sort(bare(keys))
    assert library.asarray(bare(found), **on_gpu).tolist() == [1, 2, 3]
