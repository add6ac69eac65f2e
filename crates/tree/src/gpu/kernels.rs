//! The kernels' source, and the modules that a variant of it becomes.

use woodlot_array::{RadixSort, Scan, SortBuffers};
use woodlot_gpu::{Gpu, Grid, Kernel, Layout, Module, Program, Stream};

use super::args::{
    Batch, ChipArgs, Column, Conductor, CopyArgs, DeviceMatrix, Group, LargeArgs, PredictArgs,
    RankArgs, SampleArgs, Totals, TreeState, TreeView,
};
use super::variant::Variant;
use crate::error::Result;
use crate::options::Launch;
use crate::params::Criterion;

macro_rules! files {
    ($($name:literal),+) => {
        &[$(($name, include_str!(concat!("../../kernels/", $name)))),+]
    };
}

const HEADERS: &[(&str, &str)] = files![
    "batch.cuh",
    "bucket_sort.cuh",
    "column.cuh",
    "criteria/entropy.cuh",
    "criteria/gini.cuh",
    "criteria/poisson.cuh",
    "criteria/squared_error.cuh",
    "cut.cuh",
    "entry.cuh",
    "fixed.cuh",
    "groups.cuh",
    "large/bins.cuh",
    "large/bound.cuh",
    "large/sweep_bins.cuh",
    "large/task.cuh",
    "large/window.cuh",
    "matrix.cuh",
    "node.cuh",
    "open.cuh",
    "partition.cuh",
    "random.cuh",
    "shelf.cuh",
    "slots.cuh",
    "staged.cuh",
    "sweep.cuh",
    "tallies/classes.cuh",
    "tallies/sums.cuh",
    "variant.cuh"
];

macro_rules! program {
    ($name:literal) => {
        Program::new($name, include_str!(concat!("../../kernels/", $name)))
            .headers(woodlot_array::HEADERS)
            .headers(HEADERS)
    };
}

// The sizes of records that only kernels use. The kernels check that theirs fit.
pub(super) const OPEN_BYTES: usize = 64;
pub(super) const RANGE_BYTES: usize = 16;
pub(super) const CUT_BYTES: usize = 48;
pub(super) const LARGE_RECORD_BYTES: usize = 176;
pub(super) const SHARES_BYTES: usize = 3 * super::large::SHARES * size_of::<u32>();
/// For each thread.
pub(super) const SHELF_BYTES: usize = 36;

impl Variant {
    fn configure(&self, program: Program) -> Program {
        let (file, name) = match self.criterion {
            Criterion::Gini => ("gini", "Gini"),
            Criterion::Entropy => ("entropy", "Entropy"),
            Criterion::SquaredError => ("squared_error", "SquaredError"),
            Criterion::Poisson => ("poisson", "Poisson"),
            Criterion::AbsoluteError => unreachable!("no GPU is chosen for this criterion"),
        };
        let numbers = [
            ("LABELS", self.criterion.classifies().into()),
            ("BINARY", self.binary.into()),
            ("MANY_OUTPUTS", self.many_outputs.into()),
            ("FRACTIONAL", self.fractional.into()),
            ("RANDOM", self.random.into()),
            ("MONOTONIC", self.monotonic.into()),
            ("OPEN_BYTES", OPEN_BYTES),
            ("RANGE_BYTES", RANGE_BYTES),
            ("CUT_BYTES", CUT_BYTES),
            ("LARGE_RECORD_BYTES", LARGE_RECORD_BYTES),
            ("SHARES_BYTES", SHARES_BYTES),
            ("SHELF_BYTES", SHELF_BYTES),
            ("CARRY_BYTES", self.carry_bytes()),
            ("BINS_BYTES", self.bins_bytes()),
        ];
        let program = program
            .define("CRITERION_FILE", format!("\"criteria/{file}.cuh\""))
            .define("CRITERION", name)
            .check::<Batch>();
        numbers.iter().fold(program, |program, (name, number)| program.define(name, number))
    }

    /// In the order of [`Part`].
    fn programs(&self) -> Vec<Program> {
        let on_chip = |program| self.configure(program).check::<ChipArgs>().check::<Group>();
        let search = |whole_block: bool| {
            on_chip(program!("search.cu"))
                .define("WHOLE_BLOCK", u8::from(whole_block))
                .define("LONG_KEYS", u8::from(self.long_keys[usize::from(whole_block)]))
                .define("SEARCH_BYTES", self.search_bytes(whole_block))
        };
        let large = |program| self.configure(program).check::<LargeArgs>().check::<Totals>();
        let mut programs = vec![
            program!("rank.cu")
                .check::<RankArgs>()
                .check::<CopyArgs>()
                .check::<DeviceMatrix>()
                .check::<Column>(),
            program!("sample.cu").check::<SampleArgs>().check::<TreeState>(),
            search(false),
            search(true),
            on_chip(program!("split.cu")),
            large(program!("large/split.cu")),
            large(program!("large/sort.cu")),
        ];
        programs.extend(self.counts().then(|| large(program!("large/count.cu"))));
        programs
    }

    /// What launches the levels from the device, before it is linked with their kernels.
    fn conductor(&self) -> Program {
        RadixSort::<u32>::configure(self.configure(program!("conduct.cu").dynamic_parallelism()))
            .check::<SortBuffers>()
            .check::<Conductor>()
    }
}

pub(super) fn predict_program() -> Program {
    program!("predict.cu").check::<PredictArgs>().check::<TreeView>()
}

/// A compiled file of kernels.
#[derive(Clone, Copy)]
pub(super) enum Part {
    Rank,
    Sample,
    WarpSearch,
    BlockSearch,
    Split,
    LargeSplit,
    LargeSort,
    LargeCount,
    Conduct,
}

pub(super) struct Kernels {
    pub variant: Variant,
    pub launch: Launch,
    modules: Vec<Module>,
}

impl Kernels {
    pub fn load(gpu: &'static Gpu, variant: &Variant, launch: Launch) -> Result<Self> {
        let (mut programs, sort) = (variant.programs(), RadixSort::<u32>::program(true));
        if launch == Launch::Device {
            let levels = programs.split_off(Part::WarpSearch as usize);
            programs
                .push(variant.conductor().linked_with(levels.into_iter().chain([sort.clone()])));
        }
        // The sort and the scan load their own kernels; naming them here compiles all at once.
        programs.extend([sort, Scan::<u32>::program()]);
        Ok(Self { variant: *variant, launch, modules: gpu.load(&programs)? })
    }

    pub fn kernel(&self, (part, name): (Part, &str)) -> Result<Kernel> {
        // For launches from the device, the parts from the searches on share one module.
        let last = if self.launch == Launch::Device { Part::WarpSearch } else { Part::LargeCount };
        Ok(self.modules[(part as usize).min(last as usize)].kernel(name)?)
    }

    /// # Safety
    /// As for [`Stream::launch`].
    pub unsafe fn launch(
        &self,
        stream: &Stream,
        kernel: (Part, &str),
        grid: Grid,
        args: &impl Layout,
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        Ok(unsafe { stream.launch(&self.kernel(kernel)?, grid, args) }?)
    }
}

#[cfg(test)]
mod tests {
    use super::super::variant::samples;
    use super::*;

    #[test]
    #[ignore = "needs a real NVRTC"]
    fn the_variants_compile() {
        let variants = match std::env::var_os("WOODLOT_TEST_EVERY_VARIANT") {
            Some(_) => samples::all().into_iter().map(|(variant, _)| variant).collect(),
            None => samples::covering_pairs(),
        };
        let mut programs = vec![predict_program()];
        for program in variants.iter().flat_map(|v| v.programs().into_iter().chain([v.conductor()]))
        {
            if !programs.contains(&program) {
                programs.push(program);
            }
        }
        woodlot_emulator::compile_with_real_nvrtc(&programs);
    }
}
