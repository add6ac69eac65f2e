"""A user's own kernels, on the emulated device or a real one."""

import ctypes as c

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import tensors
import woodlot
from support import REAL_GPU, fitted, run_python
from tensors import Tensor
from woodlot import _core

pytestmark = pytest.mark.gpu

SOURCE = """
struct Pair { int low; float high; };

extern "C" __global__ void scale(T* __restrict__ out, const T* in, T by, unsigned short n) {
  unsigned at = blockIdx.x * blockDim.x + threadIdx.x;
  if (at < n) out[at] = (in ? in[at] : OFFSET) * by;
}

extern "C" __global__ void mixed(bool b, double d, signed char c, Pair p, long long l, void* out) {
  double all[] = {double(b), d, double(c), double(p.low), p.high, double(l)};
  for (int i = 0; i < 6; i++) static_cast<double*>(out)[i] = all[i];
}

extern "C" __global__ void places(int* out) {
  int block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  int thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  out[block * blockDim.x * blockDim.y * blockDim.z + thread] = 100 * blockIdx.z + threadIdx.y;
}
"""
X = np.arange(100, dtype=np.float32)
LAUNCH = {"grid": 4, "block": 32}


def kernel(name):
    return woodlot.Kernel(SOURCE, name, {"T": "float", "OFFSET": 7})


def test_launches_run_in_order_on_our_own_arrays():
    scale, a, b = kernel("scale"), woodlot.to_device(X), woodlot.to_device(X)
    scale(b, a, 2, 100, **LAUNCH)
    scale(a, b, np.float64(1.5), np.int64(100), **LAUNCH)
    scale(a, None, 1, 10, **LAUNCH)
    scale(a, None, 0, 100, grid=0, block=32)
    assert_array_equal(tensors.from_dlpack(a).host, np.r_[[7] * 10, 3 * X[10:]])
    assert_array_equal(b.to_numpy(), 2 * X)


def test_scalars_take_their_parameters_types():
    out, pair = woodlot.to_device(np.zeros(6)), np.array((-4, 0.5), "i4, f4")[()]
    kernel("mixed")(True, 0.1, -3, pair, 2**40, out, grid=1, block=1)
    assert out.to_numpy().tolist() == [1, 0.1, -3, -4, 0.5, 2**40]


def test_grids_and_blocks_have_three_dimensions():
    out = woodlot.to_device(np.zeros((4, 3, 2, 2, 5, 3), np.int32))
    kernel("places")(out, grid=(2, 3, 4), block=(3, 5, 2))
    places = np.indices(out.shape)
    assert_array_equal(out.to_numpy(), 100 * places[0] + places[4])


@pytest.mark.parametrize("own_stream", [False, True])
def test_another_librarys_array_is_waited_for_on_either_stream(own_stream):
    out, x = woodlot.to_device(0 * X), Tensor(X)
    stream = tensors.own_stream() if own_stream else None
    kernel("scale")(out, x, 2, 100, **LAUNCH, stream=stream)
    assert_array_equal(out.to_numpy(), 2 * X)


def test_memory_that_was_lent_is_freed_only_after_the_borrowers_work():
    held, host = _core.device_bytes(), tensors.pinned(X.shape, X.dtype)
    capsule = woodlot.to_device(X).__dlpack__(stream=tensors.own_stream())
    lent = tensors.Legacy.from_address(tensors.open_capsule(capsule, tensors.Legacy.NAME))
    first, stream = c.c_uint64(lent.tensor.data), tensors.own_stream()
    tensors.call("cuMemcpyDtoHAsync_v2", host.ctypes.data, first, host.nbytes, stream)
    del capsule
    assert_array_equal(host, X)
    assert _core.device_bytes() <= held


def test_estimators_take_and_give_device_arrays():
    model, x, _ = fitted("DecisionTreeRegressor")
    assert_array_equal(model.predict(woodlot.to_device(x)).to_numpy(), model.predict(x))


def test_a_source_is_compiled_once_for_all_its_kernels(tmp_path):
    unused = """
        // extern "C" __global__ void dropped(int a);
        #if 0
        extern "C" __global__ void unwanted(int a) {}
        #endif
        extern "C" __global__ void __launch_bounds__(64) bounded(short a) {}
    """
    program = """
        import sys, woodlot
        for name in "scale", "places", "bounded":
            kernel = woodlot.Kernel(sys.argv[1], name, {"T": "float", "OFFSET": 7})
            print(len(kernel._parameters))
    """
    assert run_python(program, SOURCE + unused, WOODLOT_CACHE=str(tmp_path)) == "4\n1\n1\n"
    assert len(list(tmp_path.glob("*.cubin"))) == 1


def test_a_kernel_that_a_macro_declares_is_found():
    source = """
        #define FILL(name, T) extern "C" __global__ void name(T* out) { *out = 3; }
        FILL(fill, int)
    """
    out = woodlot.to_device(np.zeros(1, np.int32))
    woodlot.Kernel(source, "fill")(out, grid=1, block=1)
    assert out.to_numpy() == 3


@pytest.mark.skipif(not REAL_GPU, reason="the emulated compiler takes no kernel in a namespace")
def test_a_kernel_in_a_namespace_is_refused():
    with pytest.raises(RuntimeError, match="outside any namespace"):
        woodlot.Kernel('namespace inner { extern "C" __global__ void hidden() {} }', "hidden")


def test_the_compilers_words_are_in_the_error():
    with pytest.raises(RuntimeError, match=r"(?s)broken\.cu[(:]2.*undeclared_thing"):
        woodlot.Kernel('extern "C" __global__ void broken() {\n undeclared_thing(); }', "broken")
    with pytest.raises(RuntimeError, match='no kernel named "absent"'):
        woodlot.Kernel("", "absent")
    with pytest.raises(ValueError, match="identifier"):
        woodlot.Kernel("", "two words")


def test_bad_launches_are_named():
    scale, a = kernel("scale"), woodlot.to_device(X)
    for error, words, arguments, options in [
        (TypeError, "takes 4 arguments, not 1", (a,), {}),
        (TypeError, "argument 2 of scale.*to_device", (a, X, 1, 1), {}),
        (TypeError, "float32.*holds int64", (a, woodlot.to_device([1]), 1, 1), {}),
        (TypeError, "argument 3.*float32", (a, a, a, 1), {}),
        (TypeError, "stream is", (a, a, 1, 1), {"stream": "main"}),
        (ValueError, "contiguous", (a, Tensor(X, lambda x: x[::2]), 1, 1), {}),
        (ValueError, "uint16 cannot hold -1", (a, a, 1, -1), {}),
        (ValueError, "uint16 cannot hold 1.5", (a, a, 1, 1.5), {}),
        (ValueError, "grid is", (a, a, 1, 1), {"grid": -1}),
        (RuntimeError, "outside CUDA's limits", (a, a, 1, 1), {"block": (32, 33)}),
        (RuntimeError, "shared memory", (a, a, 1, 1), {"shared": 2**20}),
    ]:
        with pytest.raises(error, match=words):
            scale(*arguments, **LAUNCH | options)
