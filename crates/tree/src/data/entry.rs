//! One row in a list of rows, the same on the GPU (kernels/common/entry.cuh).

/// A row in a tree's list.
#[derive(Clone, Copy, Debug, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(crate) struct Entry {
    pub row: u32,
    /// How often the row counts, times two, plus its label if the target is binary.
    packed: u32,
}

impl Entry {
    pub fn new(row: usize, count: u32, binary_label: u32) -> Self {
        Self { row: row as u32, packed: count << 1 | binary_label }
    }

    #[inline]
    pub fn count(self) -> u32 {
        self.packed >> 1
    }

    #[inline]
    pub fn binary_label(self) -> u32 {
        self.packed & 1
    }
}
