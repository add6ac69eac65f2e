//! Arrays that own their items.

use std::alloc::{Layout, alloc_zeroed};

use bytemuck::Pod;
use woodlot_gpu::{Buffer, Ptr, Stream, ask_for_huge_pages};

use crate::error::require;
use crate::{Dtype, Element, Error, Result, View};

/// An operation's result: items in C order, on the host or on a GPU.
#[derive(Debug)]
pub struct Array {
    pub(crate) items: Items,
    pub(crate) shape: Vec<usize>,
}

impl Array {
    /// The type of its items.
    pub fn dtype(&self) -> Dtype {
        self.items.dtype
    }

    /// The length of each axis. A single number has no axes.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The GPU that holds it, or `None` for the host.
    pub fn gpu(&self) -> Option<usize> {
        self.items.gpu()
    }

    /// The address of its first item, through which its owner may also write.
    pub fn address(&self) -> u64 {
        self.items.address
    }

    /// The array, as the input of another operation.
    pub fn view(&self) -> View<'_> {
        self.items.view(&self.shape)
    }

    /// The items of an array on the host.
    pub fn as_slice<T: Element>(&self) -> Result<&[T]> {
        self.check_type::<T>()?;
        require!(self.gpu().is_none(), "the array is on a GPU; copy it out with to_vec");
        Ok(self.items.slice())
    }

    /// A copy of the items, wherever they are.
    pub fn to_vec<T: Element>(&self) -> Result<Vec<T>> {
        self.check_type::<T>()?;
        self.items.to_vec()
    }

    fn check_type<T: Element>(&self) -> Result<()> {
        require!(T::DTYPE == self.dtype(), "the array holds {}, not {}", self.dtype(), T::DTYPE);
        Ok(())
    }
}

/// Consecutive items. Borrowed ones never outlive the operation that was given them.
#[derive(Debug)]
pub(crate) struct Items {
    pub address: u64,
    pub dtype: Dtype,
    pub len: usize,
    /// For items on a GPU, the stream that orders the work on them.
    pub stream: Option<Stream>,
    host: Option<Vec<u64>>,
    device: Option<Buffer<u8>>,
}

impl Items {
    /// The items of a packed view.
    pub fn borrowed(view: &View, stream: Option<&Stream>) -> Self {
        let (address, dtype, len) = (view.address, view.dtype, view.len());
        Self { address, dtype, len, stream: stream.cloned(), host: None, device: None }
    }

    /// Zeros on the host.
    pub fn on_host(dtype: Dtype, len: usize) -> Result<Self> {
        let mut words = zeros::<u64>(len.saturating_mul(dtype.size()).div_ceil(8))?;
        let address = words.as_mut_ptr().expose_provenance() as u64;
        Ok(Self { address, dtype, len, stream: None, host: Some(words), device: None })
    }

    /// A copy on the host.
    pub fn of<T: Element>(items: &[T]) -> Result<Self> {
        let mut copy = Self::on_host(T::DTYPE, items.len())?;
        copy.slice_mut().copy_from_slice(items);
        Ok(copy)
    }

    /// Arbitrary bytes on a GPU.
    pub fn on_gpu(stream: &Stream, dtype: Dtype, len: usize) -> Result<Self> {
        let buffer = stream.alloc(len.saturating_mul(dtype.size()))?;
        let (address, stream) = (buffer.ptr().address(), Some(stream.clone()));
        Ok(Self { address, dtype, len, stream, host: None, device: Some(buffer) })
    }

    pub fn gpu(&self) -> Option<usize> {
        self.stream.as_ref().map(|stream| stream.gpu().ordinal())
    }

    pub fn is_owned(&self) -> bool {
        self.host.is_some() || self.device.is_some()
    }

    pub fn bytes(&self) -> usize {
        self.len * self.dtype.size()
    }

    pub fn ptr<T>(&self) -> Ptr<T> {
        Ptr::from_address(self.address)
    }

    pub fn view(&self, shape: &[usize]) -> View<'_> {
        View::packed(self.address, self.dtype, shape, self.gpu())
    }

    /// The bytes of items on the host, as `T`s no wider than they.
    pub fn slice<T: Pod>(&self) -> &[T] {
        assert!(self.stream.is_none() && size_of::<T>() <= self.dtype.size());
        if self.len == 0 {
            return &[];
        }
        let first = std::ptr::with_exposed_provenance(self.address as usize);
        // SAFETY: the items are aligned, and are ours or those of a view that is still alive.
        unsafe { std::slice::from_raw_parts(first, self.bytes() / size_of::<T>()) }
    }

    /// As [`slice`](Self::slice), for items that we own.
    pub fn slice_mut<T: Pod>(&mut self) -> &mut [T] {
        let len = self.bytes() / size_of::<T>();
        &mut bytemuck::cast_slice_mut(self.host.as_deref_mut().unwrap_or_default())[..len]
    }

    pub fn to_vec<T: Element>(&self) -> Result<Vec<T>> {
        let len = self.bytes() / size_of::<T>();
        match &self.stream {
            // SAFETY: the items are on the stream's GPU, and any bytes are a `T`.
            Some(stream) => Ok(unsafe { stream.download_vec(self.ptr(), len) }?),
            None => collected(self.slice().iter().copied()),
        }
    }

    /// The items on the stream's GPU, or with `None` on the host. They move only between the two.
    pub fn moved(self, to: Option<&Stream>) -> Result<Self> {
        match (&self.stream, to) {
            (None, Some(stream)) => {
                let copy = Self::on_gpu(stream, self.dtype, self.len)?;
                // SAFETY: the copy has the same size.
                unsafe { stream.upload(self.slice::<u8>(), copy.ptr()) }?;
                Ok(copy)
            }
            (Some(stream), None) => {
                let mut copy = Self::on_host(self.dtype, self.len)?;
                // SAFETY: as above.
                unsafe { stream.download(self.ptr(), copy.slice_mut::<u8>()) }?;
                Ok(copy)
            }
            _ => Ok(self),
        }
    }
}

/// Zeros whose pages are not touched yet, or an error where `vec!` would abort.
pub(crate) fn zeros<T: Pod>(len: usize) -> Result<Vec<T>> {
    let refusal = Error::OutOfMemory(len.saturating_mul(size_of::<T>()));
    let layout = Layout::array::<T>(len).map_err(|_| refusal.clone())?;
    if layout.size() == 0 {
        return Ok(Vec::new());
    }
    // SAFETY: the layout is that of `len` items and is not empty, and zeros are a `T`.
    unsafe {
        let first = std::ptr::NonNull::new(alloc_zeroed(layout)).ok_or(refusal)?.as_ptr();
        ask_for_huge_pages(first, layout.size());
        Ok(Vec::from_raw_parts(first.cast(), len, len))
    }
}

/// As `collect`, or an error where that would abort.
pub(crate) fn collected<T>(items: impl ExactSizeIterator<Item = T>) -> Result<Vec<T>> {
    let mut all = Vec::new();
    woodlot_memory::grow(&mut all, items.len())?;
    all.extend(items);
    Ok(all)
}
