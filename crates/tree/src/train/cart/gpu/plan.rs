//! How the GPU builder shares out memory and threads.

#[derive(Clone)]
pub(super) struct Plan {
    pub workers: usize,
    /// In a batch.
    pub trees: usize,
    pub tree_slots: usize,
    pub largest_size_on_chip: usize,
    /// The features whose ranks a warp's search holds at once, and a block's.
    pub rank_buffers: [usize; 2],
    /// The threads that it takes to fill the device.
    pub busy_threads: usize,
    pub chunk_bytes: usize,
    /// What a copy of the ranks may take: what is left of the budget, and up to a third of the trees
    /// in flight, which buy less speed.
    pub spare_bytes: usize,
}
