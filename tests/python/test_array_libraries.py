"""CuPy, PyTorch and JAX themselves. These need a real GPU."""

from contextlib import nullcontext

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import woodlot
from support import REAL_GPU, data, fitted, make

pytestmark = [pytest.mark.gpu, pytest.mark.skipif(not REAL_GPU, reason="needs a real GPU")]


@pytest.fixture(params=["cupy", "torch", "jax", "jax with x64"])
def library(request):
    """Functions that take a NumPy array to the GPU and back, and narrow it as the library does."""
    package = pytest.importorskip(request.param.split()[0])
    context, narrow = nullcontext(), np.asarray
    if request.param == "cupy":
        there, back = package.asarray, package.asnumpy
    elif request.param == "torch":
        there, back = lambda a: package.as_tensor(a, device="cuda"), lambda a: a.cpu().numpy()
    else:
        if package.default_backend() != "gpu":
            pytest.skip("this JAX has no GPU")
        there, back = package.numpy.asarray, np.asarray
        context = package.enable_x64(request.param != "jax")

        def narrow(array):
            return array.astype(package.dtypes.canonicalize_dtype(array.dtype))

    with context:
        yield there, back, narrow


@pytest.mark.parametrize("outputs", [1, 2])
@pytest.mark.parametrize("name", ["RandomForestClassifier", "ExtraTreesRegressor"])
def test_arrays_go_in_and_the_same_kind_comes_back(library, name, outputs):
    there, back, narrow = library
    X, y = data(make(name), rows=5000)
    y = narrow(y if outputs == 1 else np.column_stack([y, y > 0]))
    weights = np.linspace(1, 2, len(y), dtype=np.float32)
    host = make(name, device="cpu", max_depth=8).fit(X, y, weights)
    x = there(X)
    model = make(name, max_depth=8).fit(x, there(y), there(weights))
    assert (model.device_, model.fingerprint()) == ("cuda:0", host.fingerprint())
    for method in {"predict", "predict_proba", "apply"} & set(dir(host)):
        ours, expected = getattr(model, method)(x), getattr(host, method)(X)
        pairs = zip(ours, expected, strict=True) if isinstance(ours, list) else [(ours, expected)]
        for result, right in pairs:
            assert (type(result), result.device) == (type(x), x.device)
            assert_array_equal(back(result), narrow(right), strict=True)
    # Accuracy has no meaning in scikit-learn for several outputs of several classes.
    if outputs == 1 or name.endswith("Regressor"):
        assert model.score(x, there(y)) == host.score(X, y)


@pytest.mark.parametrize("dtype", ["float16", "float32", "int8", "int32", "bool"])
def test_views_of_one_table(library, dtype):
    there, back, _ = library
    table = np.random.default_rng(0).integers(0, 4, (9, 3000)).astype(dtype)
    host = make("DecisionTreeClassifier", device="cpu").fit(table.T[::2, 1:], table.T[::2, 0])
    view = there(table).T[::2]
    model = make("DecisionTreeClassifier").fit(view[:, 1:], view[:, 0])
    assert model.fingerprint() == host.fingerprint()
    assert_array_equal(
        back(model.predict(view[:, 1:])), host.predict(table.T[::2, 1:]), strict=True
    )


def test_torch_work_that_is_still_queued_on_a_side_stream_is_waited_for():
    torch = pytest.importorskip("torch")
    model, X, _ = fitted("RandomForestRegressor")
    source, x = torch.as_tensor(X, device="cuda"), torch.zeros(X.shape, device="cuda")
    model.predict(source)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(500_000_000)
        x.copy_(source)
        assert_array_equal(model.predict(x).cpu().numpy(), model.predict(X))


def test_cupy_work_that_is_still_queued_on_a_side_stream_is_waited_for():
    cupy = pytest.importorskip("cupy")
    model, X, _ = fitted("RandomForestRegressor")
    source, x = cupy.asarray(X), cupy.zeros(X.shape, np.float32)
    late_copy = cupy.ElementwiseKernel(
        "float32 a", "float32 b", "for (auto t = clock64(); clock64() - t < 500000000;); b = a"
    )
    model.predict(source)
    cupy.cuda.runtime.deviceSynchronize()
    with cupy.cuda.Stream(non_blocking=True):
        late_copy(source, x)
        assert_array_equal(model.predict(x).get(), model.predict(X))


@pytest.mark.parametrize("dtype", ["float64", "bfloat16"])
@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_torch_tensors_that_record_gradients(device, dtype):
    torch = pytest.importorskip("torch")
    table = torch.rand(500, 5, device=device, dtype=getattr(torch, dtype), requires_grad=True)
    cells = table.detach().double().cpu().numpy()
    host = make("DecisionTreeRegressor").fit(cells[:, 1:], cells[:, 0])
    model = make("DecisionTreeRegressor").fit(table[:, 1:], table[:, 0])
    assert model.fingerprint() == host.fingerprint()
    assert isinstance(model.predict(table[:, 1:]), np.ndarray if device == "cpu" else torch.Tensor)


def test_array_functions_return_the_same_kind_on_the_same_device(library):
    there, back, narrow = library
    a = np.random.default_rng(0).integers(-99, 99, (300, 400)).astype(np.float32)
    x, order = there(a), np.argsort(-a[0], kind="stable")
    for ours, expected in [
        (woodlot.sort(x.T), np.sort(a.T)),
        (woodlot.sort(x[:0]), a[:0]),
        (woodlot.argsort(x), np.argsort(a, kind="stable")),
        (woodlot.topk(x[0], 9)[1], order[:9]),
        (woodlot.segmented_sort(x[0], [0, 400]), np.sort(a[0])),
        (woodlot.compress(x > 0, x), a[a > 0]),
        (woodlot.sum(x), np.asarray(a.sum())),
        (woodlot.histogram(x, 5)[0], np.histogram(a, 5)[0]),
    ]:
        assert (type(ours), ours.device) == (type(x), x.device)
        assert_array_equal(back(ours), narrow(expected), strict=True)


def test_torch_tensors_on_the_host_come_back_as_tensors():
    torch = pytest.importorskip("torch")
    x = torch.tensor([3.0, 1.0, 2.0], requires_grad=True)
    with pytest.raises(TypeError, match="records no gradient"):
        woodlot.sort(x)
    assert torch.equal(woodlot.sort(x.detach()), torch.tensor([1.0, 2.0, 3.0]))
    assert torch.equal(woodlot.argmin(x), torch.tensor(1))


def test_a_sum_that_jax_would_cut_to_32_bits_is_refused():
    jnp = pytest.importorskip("jax.numpy")
    assert woodlot.sum(jnp.full(3, 7, jnp.int32)) == 21
    with pytest.raises(OverflowError, match="jax_enable_x64"):
        woodlot.cumsum(jnp.full(3, 2**30, jnp.int32))


def test_a_result_outlives_torch_work_that_is_still_queued_on_it():
    torch = pytest.importorskip("torch")
    x = torch.rand(1 << 20, device="cuda")
    expected, copy, other = x.sort().values, torch.zeros_like(x), woodlot.to_device(-x)
    result = woodlot.sort(x)
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(200_000_000)
        copy.copy_(result)
    del result
    woodlot.sort(other)
    torch.cuda.synchronize()
    assert torch.equal(copy, expected)


REVERSE = """
extern "C" __global__ void reverse(float* items) {
  extern __shared__ float held[];
  held[threadIdx.x] = items[threadIdx.x];
  __syncthreads();
  items[threadIdx.x] = held[blockDim.x - 1 - threadIdx.x];
}"""


@pytest.mark.parametrize("named", [False, True])
@pytest.mark.parametrize("name", ["cupy", "torch"])
def test_a_kernel_writes_their_arrays_in_the_order_of_their_stream(name, named):
    package, reverse = pytest.importorskip(name), woodlot.Kernel(REVERSE, "reverse")
    a = np.arange(64, dtype=np.float32)
    x = package.from_dlpack(woodlot.to_device(a))
    stream = package.cuda.Stream()
    with stream if name == "cupy" else package.cuda.stream(stream):
        y = x + 1
        reverse(y, grid=1, block=64, shared=60_000, stream=stream if named else None)
        assert (2 * y).tolist() == (2 * (a[::-1] + 1)).tolist()
