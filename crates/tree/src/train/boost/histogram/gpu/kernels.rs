//! The programs of the GPU trainer, and their kernels.

use woodlot_array::{RadixSort, Scan};
use woodlot_gpu::{Gpu, Kernel, Module, Program};

use super::args::{BinArgs, GatherArgs, GrowArgs, RowArgs, Status, Task, TreeState, Waiting};
use crate::data::gpu::ranks::rank_program;
use crate::error::Result;
use crate::runtime::kernels::program;
use crate::train::boost::histogram::split::{
    BINS, Feature, GrowingNode, Rules, Split, Sums, Units,
};

/// What sets one variant of `count_rows` apart from another.
#[derive(Clone, Copy)]
pub(super) struct Counting {
    /// The features that a block counts.
    pub group: usize,
    /// The 32-bit words of a bin.
    words: usize,
}

impl Counting {
    /// The widest group that is of use and fits in shared memory. The narrowest fits on every GPU.
    pub fn new(gpu: &Gpu, features: usize, are_hessians_one: bool) -> Self {
        let with = |group| Self { group, words: if are_hessians_one { 3 } else { 5 } };
        let suits = |own: &Self| {
            own.group < 2 * features && own.shared_bytes() <= gpu.limits().shared_bytes
        };
        [32, 16].map(with).into_iter().find(suits).unwrap_or(with(8))
    }

    pub fn shared_bytes(self) -> usize {
        self.group * BINS * self.words * size_of::<u32>()
    }

    fn program(self) -> Program {
        program!("boost/count.cu").define("GROUP", self.group).define("WORDS", self.words)
    }
}

fn bin_program() -> Program {
    program!("boost/bin.cu").check::<BinArgs>().check::<GatherArgs>().check::<Feature>()
}

fn grow_program() -> Program {
    let program = program!("boost/grow.cu").check::<GrowArgs>().check::<RowArgs>();
    let program = program.check::<Status>().check::<TreeState>().check::<Task>().check::<Waiting>();
    program
        .check::<Sums>()
        .check::<Rules>()
        .check::<Units>()
        .check::<Split>()
        .check::<GrowingNode>()
}

pub(super) struct Kernels {
    pub binning: Module,
    pub start_trees: Kernel,
    pub partition_rows: Kernel,
    pub count_rows: Kernel,
    pub search_bins: Kernel,
    pub select_splits: Kernel,
    pub update_rows: Kernel,
    pub find_leaves: Kernel,
    pub sum_loss: Kernel,
}

impl Kernels {
    pub fn load(gpu: &'static Gpu, counting: Counting) -> Result<Self> {
        let own = [bin_program(), grow_program(), counting.program()];
        // Ranking, the sort and the scans load their own kernels; naming them here compiles all at once.
        let scans = [Scan::<u32>::program(), Scan::<u64>::program()];
        let others = [rank_program(), RadixSort::<u32>::program(true)];
        let modules = gpu.load(&[&own[..], &scans, &others].concat())?;
        let grow = |name| modules[1].kernel(name);
        Ok(Self {
            binning: modules[0].clone(),
            start_trees: grow("start_trees")?,
            partition_rows: grow("partition_rows")?,
            count_rows: modules[2].kernel("count_rows")?,
            search_bins: grow("search_bins")?,
            select_splits: grow("select_splits")?,
            update_rows: grow("update_rows")?,
            find_leaves: grow("find_leaves")?,
            sum_loss: grow("sum_loss")?,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[ignore = "needs a real NVRTC"]
    fn the_kernels_compile() {
        let counting = [(32, 5), (8, 3)].map(|(group, words)| Counting { group, words }.program());
        woodlot_emulator::compile_with_real_nvrtc(
            &[counting, [bin_program(), grow_program()]].concat(),
        );
    }
}
