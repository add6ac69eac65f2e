//! The kernels' source, and the modules that a variant of it becomes.

use woodlot_array::{RadixSort, Scan, SortBuffers};
use woodlot_gpu::{Gpu, Grid, Kernel, Layout, Module, Program, Stream};

use super::args::{
    Batch, ChipArgs, DeviceLaunch, Group, LargeArgs, OrderArgs, SampleArgs, Totals, TreeState,
};
use super::sizes::{
    CUT_BYTES, GRADES, LARGE_RECORD_BYTES, MAX_RANK_BUFFERS, OPEN_BYTES, RANGE_BYTES,
    RANK_BUFFER_BYTES, ROW_GROUP_BYTES, SCREEN_THREADS, SCREENED_BYTES, SHARES_BYTES,
};
use super::variant::Variant;
use crate::data::gpu::ranks::rank_program;
use crate::error::Result;
use crate::model::Criterion;
use crate::runtime::kernels::{HEADERS, program};
use crate::runtime::options::Launch;

/// The header with a criterion's score, which defines a struct named as the criterion is.
fn score_file(criterion: Criterion) -> String {
    format!("cart/criteria/{}.cuh", criterion.name())
}

/// The criterion's name, if it has no score for the GPU.
pub(crate) fn lacks(criterion: Criterion) -> Option<&'static str> {
    let file = score_file(criterion);
    HEADERS.iter().all(|(name, _)| *name != file).then(|| criterion.name())
}

impl Variant {
    fn configure(&self, program: Program) -> Program {
        let numbers = [
            ("LABELS", self.criterion.classifies().into()),
            ("BINARY", self.binary.into()),
            ("MANY_OUTPUTS", self.many_outputs.into()),
            ("FRACTIONAL", self.fractional.into()),
            ("RANDOM", self.random.into()),
            ("MONOTONIC", self.monotonic.into()),
            ("SUBSETS", self.subsets.into()),
            ("TALLIED", self.is_tallied().into()),
            ("SCREENS", self.screens().into()),
            ("WEIGHED", self.is_weighed().into()),
            ("SUM_BINS", self.sum_bins()),
            ("GRADES", GRADES),
            ("SCREEN_THREADS", SCREEN_THREADS),
            ("SCREENED_BYTES", SCREENED_BYTES),
            ("MAX_RANK_BUFFERS", MAX_RANK_BUFFERS),
            ("SPLIT_ROWS", self.split_rows()),
            ("ROW_GROUP_BYTES", ROW_GROUP_BYTES),
            ("OPEN_BYTES", OPEN_BYTES),
            ("RANGE_BYTES", RANGE_BYTES),
            ("CUT_BYTES", CUT_BYTES),
            ("LARGE_RECORD_BYTES", LARGE_RECORD_BYTES),
            ("SHARES_BYTES", SHARES_BYTES),
            ("RANK_BUFFER_BYTES", RANK_BUFFER_BYTES),
            ("CARRY_BYTES", self.carry_bytes()),
            ("BINS_BYTES", self.bins_bytes()),
        ];
        let program = program
            .define("CRITERION_FILE", format!("{:?}", score_file(self.criterion)))
            .define("CRITERION", format!("{:?}", self.criterion))
            .check::<Batch>();
        numbers.iter().fold(program, |program, (name, number)| program.define(name, number))
    }

    /// The files that it needs.
    fn programs(&self) -> Vec<(File, Program)> {
        let on_chip = |program| self.configure(program).check::<ChipArgs>().check::<Group>();
        let search = |whole_block: bool| {
            on_chip(program!("cart/search.cu"))
                .define("WHOLE_BLOCK", u8::from(whole_block))
                .define("LONG_KEYS", u8::from(self.long_keys[usize::from(whole_block)]))
                .define("SEARCH_BYTES", self.search_bytes(whole_block))
        };
        let large = |program| self.configure(program).check::<LargeArgs>().check::<Totals>();
        let mut programs = vec![
            (File::Sample, program!("cart/sample.cu").check::<SampleArgs>().check::<TreeState>()),
            (File::WarpSearch, search(false)),
            (File::BlockSearch, search(true)),
            (File::Split, on_chip(program!("cart/split.cu"))),
            (File::LargeSplit, large(program!("cart/large/split.cu"))),
            (File::LargeSort, large(program!("cart/large/sort.cu"))),
        ];
        if self.has_one_sum() {
            programs.push((File::LargeCount, large(program!("cart/large/count.cu"))));
        } else if self.by_class() {
            programs.push((File::LargeCount, large(program!("cart/large/count_classes.cu"))));
        }
        if self.screens_large_nodes() {
            programs.push((File::LargeScreen, large(program!("cart/large/screen.cu"))));
        }
        if self.subsets {
            programs.push((
                File::Order,
                self.configure(program!("cart/order.cu")).check::<OrderArgs>(),
            ));
        }
        programs
    }

    /// What launches the levels from the device, before it is linked with their kernels.
    fn launcher(&self) -> Program {
        RadixSort::<u32>::configure(
            self.configure(program!("cart/device_launch.cu").dynamic_parallelism()),
        )
        .check::<SortBuffers>()
        .check::<DeviceLaunch>()
    }
}

/// A compiled file of kernels.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum File {
    Sample,
    WarpSearch,
    BlockSearch,
    Split,
    LargeSplit,
    LargeSort,
    LargeCount,
    LargeScreen,
    Order,
    DeviceLaunch,
}

pub(super) struct Kernels {
    pub variant: Variant,
    pub launch: Launch,
    /// The first modules' files. Any other file is in the last of those modules.
    files: Vec<File>,
    modules: Vec<Module>,
}

impl Kernels {
    pub fn load(gpu: &'static Gpu, variant: &Variant, launch: Launch) -> Result<Self> {
        let (mut files, mut programs): (Vec<_>, Vec<_>) = variant.programs().into_iter().unzip();
        let sort = RadixSort::<u32>::program(true);
        if launch == Launch::Device {
            // All but the first share one module.
            let levels = programs.split_off(1);
            programs.push(variant.launcher().linked_with(levels.into_iter().chain([sort.clone()])));
            files.truncate(2);
        }
        // Ranking, the sort and the scan load their own kernels; naming them here compiles all at once.
        programs.extend([rank_program(), sort, Scan::<u32>::program()]);
        Ok(Self { variant: *variant, launch, files, modules: gpu.load(&programs)? })
    }

    pub fn kernel(&self, (file, name): (File, &str)) -> Result<Kernel> {
        let place = self.files.iter().position(|&own| own == file).unwrap_or(self.files.len() - 1);
        Ok(self.modules[place].kernel(name)?)
    }

    /// # Safety
    /// As for [`Stream::launch`].
    pub unsafe fn launch(
        &self,
        stream: &Stream,
        kernel: (File, &str),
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
    fn all() -> Vec<(Variant, [usize; 8])> {
        let criteria: Vec<_> = Criterion::ALL.iter().filter(|&&own| lacks(own).is_none()).collect();
        let variant = |number: usize| {
            let criterion = *criteria[number / 128];
            let [binary, many_outputs, fractional, random, monotonic, subsets, long] =
                std::array::from_fn(|bit| number >> bit & 1 == 1);
            let long_keys = [long; 2];
            let variant = Variant {
                criterion,
                binary,
                many_outputs,
                fractional,
                random,
                monotonic,
                subsets,
                long_keys,
            };
            let impossible = (binary && (many_outputs || !criterion.classifies()))
                || (monotonic && !variant.has_one_sum())
                || (random && long);
            let choices =
                std::array::from_fn(|at| if at == 7 { number >> at } else { number >> at & 1 });
            (!impossible).then_some((variant, choices))
        };
        (0..criteria.len() * 128).filter_map(variant).collect()
    }

    /// A few variants in which every two choices that can go together do.
    fn covering_pairs() -> Vec<Variant> {
        let pairs = |choices: [usize; 8]| {
            (0..8).flat_map(move |a| (0..a).map(move |b| (a, choices[a], b, choices[b])))
        };
        let (all, mut chosen) = (all(), Vec::new());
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
            Some(_) => all().into_iter().map(|(variant, _)| variant).collect(),
            None => covering_pairs(),
        };
        let mut programs = vec![rank_program()];
        for program in variants.iter().flat_map(|v| {
            v.programs().into_iter().map(|own| own.1).chain((!v.subsets).then(|| v.launcher()))
        }) {
            if !programs.contains(&program) {
                programs.push(program);
            }
        }
        woodlot_emulator::compile_with_real_nvrtc(&programs);
    }
}
