//! Borrowed arrays, on the host or on a GPU.

use std::marker::PhantomData;

use crate::error::require;
use crate::{Dtype, Element, Result};

/// The most axes that an array may have, as in NumPy.
pub(crate) const MAX_AXES: usize = 64;

/// An array that an operation reads, and never changes.
#[derive(Clone, Debug)]
pub struct View<'a> {
    pub(crate) address: u64,
    pub(crate) dtype: Dtype,
    pub(crate) shape: Vec<usize>,
    /// In items.
    pub(crate) strides: Vec<isize>,
    pub(crate) gpu: Option<usize>,
    items: PhantomData<&'a [u8]>,
}

impl<'a> View<'a> {
    /// A slice, as an array with one axis.
    pub fn new<T: Element>(items: &'a [T]) -> Self {
        Self::packed(items.as_ptr().expose_provenance() as u64, T::DTYPE, &[items.len()], None)
    }

    /// The array whose first item is at `address`, on that `gpu` or on the host. Its `strides`
    /// count items and may be zero or negative; `None` means C order.
    ///
    /// # Safety
    /// Every item stays readable and unchanged for `'a`, and until the work queued on it is done.
    /// On a GPU, whatever wrote it has finished, or comes earlier on the
    /// [`stream`](crate::Options::stream) that the operation is given.
    pub unsafe fn from_raw(
        address: u64,
        dtype: Dtype,
        shape: &[usize],
        strides: Option<&[isize]>,
        gpu: Option<usize>,
    ) -> Result<Self> {
        check_shape(shape)?;
        let mut view = Self::packed(address, dtype, shape, gpu);
        if let Some(strides) = strides {
            require!(strides.len() == shape.len(), "strides {strides:?} do not suit {shape:?}");
            view.strides = strides.to_vec();
        }
        require!(
            view.len() == 0 || (address != 0 && address.is_multiple_of(dtype.size() as u64)),
            "the address {address:#x} is null or not aligned for {dtype}; copy the array"
        );
        Ok(view)
    }

    /// The same items in another shape. They must lie in C order.
    pub fn reshape(&self, shape: &[usize]) -> Result<Self> {
        check_shape(shape)?;
        require!(self.is_packed(), "only an array in C order can be reshaped");
        let view = Self::packed(self.address, self.dtype, shape, self.gpu);
        require!(view.len() == self.len(), "{} items cannot have shape {shape:?}", self.len());
        Ok(view)
    }

    pub(crate) fn packed(address: u64, dtype: Dtype, shape: &[usize], gpu: Option<usize>) -> Self {
        let stride = |axis: usize| shape[axis + 1..].iter().product::<usize>() as isize;
        let strides = (0..shape.len()).map(stride).collect();
        Self { address, dtype, shape: shape.to_vec(), strides, gpu, items: PhantomData }
    }

    pub(crate) fn len(&self) -> usize {
        self.shape.iter().product()
    }

    /// The length and stride of each axis, last first, with neighbours joined where they can be.
    pub(crate) fn runs(&self) -> Vec<(usize, isize)> {
        let mut runs: Vec<(usize, isize)> = Vec::new();
        for (&len, &stride) in self.shape.iter().zip(&self.strides).rev() {
            match runs.last_mut() {
                _ if len == 1 => {}
                Some(run) if run.1.wrapping_mul(run.0 as isize) == stride => run.0 *= len,
                _ => runs.push((len, stride)),
            }
        }
        runs
    }

    pub(crate) fn is_packed(&self) -> bool {
        self.len() == 0 || matches!(self.runs()[..], [] | [(_, 1)])
    }

    /// Exchanges `axis` with the last one.
    pub(crate) fn swapped(mut self, axis: usize) -> Self {
        let last = self.shape.len() - 1;
        self.shape.swap(axis, last);
        self.strides.swap(axis, last);
        self
    }
}

fn check_shape(shape: &[usize]) -> Result<()> {
    require!(shape.len() <= MAX_AXES, "an array has at most {MAX_AXES} axes, not {}", shape.len());
    let bytes =
        shape.iter().try_fold(16isize, |n, &len| n.checked_mul(len.max(1).try_into().ok()?));
    require!(bytes.is_some(), "no array can be as large as {shape:?}");
    Ok(())
}
