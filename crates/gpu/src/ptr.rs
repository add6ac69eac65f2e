//! Addresses in device memory.

use std::fmt;
use std::marker::PhantomData;

/// The address of a `T` on the device: what a kernel declares as `T*`. The default is null.
#[repr(transparent)]
pub struct Ptr<T> {
    address: u64,
    target: PhantomData<fn() -> T>,
}

impl<T> Ptr<T> {
    /// The null pointer.
    pub const NULL: Self = Self::from_address(0);

    /// Points at a raw device address.
    pub const fn from_address(address: u64) -> Self {
        Self { address, target: PhantomData }
    }

    /// The raw device address.
    pub const fn address(self) -> u64 {
        self.address
    }

    /// Whether this is the null pointer.
    pub const fn is_null(self) -> bool {
        self.address == 0
    }

    /// Points `count` items further on.
    #[must_use]
    pub const fn add(self, count: usize) -> Self {
        Self::from_address(self.address + count as u64 * size_of::<T>() as u64)
    }

    /// The same address, as that of a `U`.
    pub const fn cast<U>(self) -> Ptr<U> {
        Ptr::from_address(self.address)
    }
}

// Deriving these would ask the same of `T`.
impl<T> Clone for Ptr<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Ptr<T> {}

impl<T> Default for Ptr<T> {
    fn default() -> Self {
        Self::NULL
    }
}

impl<T> PartialEq for Ptr<T> {
    fn eq(&self, other: &Self) -> bool {
        self.address == other.address
    }
}

impl<T> Eq for Ptr<T> {}

impl<T> fmt::Debug for Ptr<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Ptr({:#x})", self.address)
    }
}

// SAFETY: a `Ptr` is a transparent `u64`.
unsafe impl<T> bytemuck::Zeroable for Ptr<T> {}
// SAFETY: as above.
unsafe impl<T: 'static> bytemuck::Pod for Ptr<T> {}
