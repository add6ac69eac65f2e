//! The kernels' source, and the variant of it that a fit needs.

use woodlot_array::{RadixSort, Scan, SortBuffers};
use woodlot_gpu::{Gpu, Grid, Kernel, Layout, Module, Program, Stream};

use super::args::{
    Batch, ChipArgs, Column, Conductor, DeviceMatrix, Group, LargeArgs, PredictArgs, RankArgs,
    SampleArgs, Signals, Totals, TreeState, TreeView,
};
use crate::error::Result;
use crate::job::Job;
use crate::options::Launch;
use crate::params::{Criterion, Splitter};

macro_rules! files {
    ($($name:literal),+) => {
        &[$(($name, include_str!(concat!("../../kernels/", $name)))),+]
    };
}

const HEADERS: &[(&str, &str)] = files![
    "batch.cuh",
    "column.cuh",
    "criteria/entropy.cuh",
    "criteria/gini.cuh",
    "criteria/poisson.cuh",
    "criteria/squared_error.cuh",
    "cut.cuh",
    "entry.cuh",
    "fixed.cuh",
    "groups.cuh",
    "large/task.cuh",
    "matrix.cuh",
    "node.cuh",
    "open.cuh",
    "partition.cuh",
    "random.cuh",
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

/// The most rows whose ranks fit in 32 bits beside a place in a warp's rows and in a block's, with
/// one key to spare.
const SHORT_KEY_ROWS: [usize; 2] = [(1 << 24) - 2, (1 << 20) - 2];

/// kernels/variant.cuh explains the flags.
#[derive(Clone, Copy, Debug)]
pub(super) struct Variant {
    pub criterion: Criterion,
    pub binary: bool,
    pub many_outputs: bool,
    pub fractional: bool,
    pub random: bool,
    pub monotonic: bool,
    /// For a warp's search, and for a block's.
    pub long_keys: [bool; 2],
}

impl Variant {
    pub fn of(job: &Job) -> Self {
        let random = job.params.splitter == Splitter::Random;
        Self {
            criterion: job.params.criterion,
            binary: job.data.is_binary(),
            many_outputs: job.data.outputs > 1,
            fractional: job.sampler.is_fractional(),
            random,
            monotonic: !job.params.monotonic.is_empty(),
            long_keys: SHORT_KEY_ROWS.map(|most| !random && job.data.x.rows() > most),
        }
    }

    /// Whether the tally keeps classes apart, rather than summing a target.
    pub fn by_class(&self) -> bool {
        self.criterion.classifies() && !self.binary
    }

    /// Whether large nodes can be counted into bins.
    pub fn counts(&self) -> bool {
        !self.by_class() && !self.many_outputs
    }

    pub fn weight_bytes(&self) -> usize {
        if self.fractional { 8 } else { 4 }
    }

    pub fn carry_bytes(&self) -> usize {
        if self.by_class() { self.weight_bytes() } else { 24 }
    }

    /// The bins of one span.
    pub fn bins_bytes(&self) -> usize {
        if self.binary { 24 << 10 } else { 48 << 10 }
    }

    /// The shared memory that an on-chip search needs for each row that it could hold.
    pub fn search_bytes(&self, whole_block: bool) -> usize {
        let target = match self.criterion.classifies() {
            true if self.binary && !self.fractional => 0,
            true => 4,
            false => 8,
        };
        let key = if self.long_keys[1] { 8 } else { 4 };
        let for_sorting = if whole_block { key } else { 0 };
        let for_classes = if self.by_class() { self.weight_bytes() } else { 0 };
        target + self.weight_bytes() + for_sorting.max(for_classes)
    }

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
            program!("rank.cu").check::<RankArgs>().check::<DeviceMatrix>().check::<Column>(),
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
            .define("WARP_SEARCH_BYTES", self.search_bytes(false))
            .define("BLOCK_SEARCH_BYTES", self.search_bytes(true))
            .check::<SortBuffers>()
            .check::<Signals>()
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
    use std::collections::HashSet;

    use super::*;

    /// Each variant that a fit can ask for, and the choices that make it.
    fn variants() -> Vec<(Variant, [usize; 7])> {
        use Criterion::{Entropy, Gini, Poisson, SquaredError};
        let variant = |number: usize| {
            let criterion = [Gini, Entropy, SquaredError, Poisson][number / 64];
            let [binary, many_outputs, fractional, random, monotonic, long] =
                std::array::from_fn(|bit| number >> bit & 1 == 1);
            let long_keys = [long; 2];
            let variant = Variant {
                criterion,
                binary,
                many_outputs,
                fractional,
                random,
                monotonic,
                long_keys,
            };
            let impossible = (binary && (many_outputs || !criterion.classifies()))
                || (monotonic && !variant.counts())
                || (random && long);
            let choices = std::array::from_fn(|at| number >> at & if at == 6 { 3 } else { 1 });
            (!impossible).then_some((variant, choices))
        };
        (0..4 * 64).filter_map(variant).collect()
    }

    /// A few variants in which every two choices that can go together do.
    fn covering_pairs() -> Vec<Variant> {
        let pairs = |choices: [usize; 7]| {
            (0..7).flat_map(move |a| (0..a).map(move |b| (a, choices[a], b, choices[b])))
        };
        let (all, mut chosen) = (variants(), Vec::new());
        let mut left: HashSet<_> = all.iter().flat_map(|&(_, choices)| pairs(choices)).collect();
        while !left.is_empty() {
            let news = |(_, choices): &&_| pairs(*choices).filter(|p| left.contains(p)).count();
            let &(variant, choices) = all.iter().max_by_key(news).unwrap();
            pairs(choices).for_each(|pair| _ = left.remove(&pair));
            chosen.push(variant);
        }
        chosen
    }

    #[test]
    #[ignore = "needs a real NVRTC"]
    fn the_variants_compile() {
        let variants = match std::env::var_os("WOODLOT_TEST_EVERY_VARIANT") {
            Some(_) => variants().into_iter().map(|(variant, _)| variant).collect(),
            None => covering_pairs(),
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
