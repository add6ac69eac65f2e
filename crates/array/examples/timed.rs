//! The operations as a C library, which `benchmarks/arrays` calls on CuPy's arrays.

use std::cell::RefCell;
use std::ffi::{CStr, c_char};

use woodlot_array::*;

thread_local! {
    static RESULTS: RefCell<Vec<Array>> = const { RefCell::new(Vec::new()) };
}

/// An array on the first GPU. Its type is named as in NumPy.
#[repr(C)]
pub struct Operand {
    address: u64,
    len: usize,
    dtype: *const c_char,
}

impl Operand {
    /// # Safety
    /// The name is a C string, and the array outlives the view.
    unsafe fn view(&self) -> Result<View<'_>> {
        use Dtype::{F32, F64, I32, I64, U8, U32, U64};
        // SAFETY: the caller vouches for the name.
        let name = unsafe { CStr::from_ptr(self.dtype) }.to_string_lossy();
        let dtype = [U8, U32, U64, I32, I64, F32, F64].into_iter().find(|t| t.to_string() == name);
        let dtype = dtype.ok_or_else(|| Error::Invalid(format!("{name} is not timed")))?;
        // SAFETY: the caller vouches for the array.
        unsafe { View::from_raw(self.address, dtype, &[self.len], None, Some(0)) }
    }
}

fn operate(name: &str, a: &View, b: &View, k: usize) -> Result<Vec<Array>> {
    let mut options = Options::default();
    Ok(match name {
        "pairs" => <[_; 2]>::from(sort_by_key(a, b, 0, &options)?).into(),
        "segments" => vec![segmented_sort(a, b, &options)?],
        "topk" => <[_; 2]>::from(topk(a, k, &options)?).into(),
        "sum" => vec![sum(a, &options)?],
        "cumsum" => vec![cumsum(a, &options)?],
        "compress" => vec![compress(b, a, &options)?],
        algorithm => {
            options.algorithm = algorithm.parse()?;
            vec![sort(a, 0, &options)?]
        }
    })
}

/// Runs an operation to its end, and gives the address and length of each result, which lasts until
/// the next call. If it fails it prints why, and returns false.
///
/// # Safety
/// `name` is a C string, and the operands are arrays that no one is writing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn run(
    name: *const c_char,
    a: &Operand,
    b: &Operand,
    k: usize,
    results: &mut [[u64; 2]; 2],
) -> bool {
    RESULTS.take();
    // SAFETY: the caller vouches for all three.
    let attempt =
        || unsafe { operate(&CStr::from_ptr(name).to_string_lossy(), &a.view()?, &b.view()?, k) };
    let Ok(arrays) = attempt().inspect_err(|error| eprintln!("{error}")) else { return false };
    for (result, array) in results.iter_mut().zip(&arrays) {
        *result = [array.address(), array.shape().iter().product::<usize>() as u64];
    }
    RESULTS.set(arrays);
    true
}

/// With `WOODLOT_PROFILE=1`, prints each kernel's time since the last call.
#[unsafe(no_mangle)]
pub extern "C" fn report_profile() {
    if let Ok(gpu) = woodlot_gpu::Gpu::open(0) {
        gpu.report_profile();
    }
}
