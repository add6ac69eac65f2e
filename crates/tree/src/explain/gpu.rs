//! Passes on a GPU.

use woodlot_gpu::{Buffer, Gpu, Grid, Program, Ptr, Range, Stream, device_struct};

use super::background::Fork;
use super::pass::{Adder, Channel, Group, NO_SLOT, Pass, progress};
use super::quadrature::Point;
use super::tour::{Step, Tour};
use crate::error::Result;
use crate::model::Node;
use crate::runtime::budget::{Budget, trim};
use crate::runtime::control::Control;
use crate::runtime::kernels::program;
use crate::runtime::threads::try_each;

/// The same as in kernels/explain/pass.cuh.
const THREADS: usize = 128;

/// What a block keeps for each slot of a tour, and the most slots that it keeps in shared memory.
const SLOT_BYTES: usize = THREADS * (size_of::<f64>() + size_of::<u32>());
const NEAR_SLOTS: usize = 32;
/// What it keeps for each fork.
const FORK_BYTES: usize = THREADS * size_of::<Fork>();

/// The most blocks in a launch, so that a request to stop is soon heard.
const MOST_BLOCKS: usize = 4096;
const MOST_SCRATCH_BYTES: usize = 1 << 30;

/// A block takes a whole tour, so a launch ends with most of the device idle. Other groups' blocks
/// fill it, each on a stream of its own, while the host makes yet another group's tours.
const GROUPS_AT_ONCE: usize = 3;

// Their twins in kernels/explain/pass.cuh say what each field means.
device_struct! {
    struct TourView {
        pub nodes: Ptr<Node>,
        pub details: Ptr<f64>,
        pub steps: Ptr<Step>,
        pub columns: Ptr<u32>,
        pub node_slots: Ptr<u32>,
        pub step_count: u32,
        pub slots: u32,
    }

    struct ShapArgs {
        pub cells: Ptr<f32>,
        pub background: Ptr<f32>,
        pub tours: Ptr<TourView>,
        pub passes: Ptr<Pass>,
        pub sums: Ptr<i64>,
        pub scratch: Ptr<u8>,
        pub first_tile: u64,
        pub rows: u32,
        pub background_rows: u32,
        pub most_slots: u32,
        pub classifies: u32,
    }
}

/// The blocks' slots are `near` if they are in shared memory.
fn shap_program(near: bool) -> Program {
    let program = program!("explain/shap.cu").check::<ShapArgs>().check::<TourView>();
    program
        .define("NEAR", u8::from(near))
        .check::<Step>()
        .check::<Point>()
        .check::<Channel>()
        .check::<Pass>()
}

fn background_program() -> Program {
    program!("explain/background.cu").check::<ShapArgs>().check::<Fork>()
}

/// The bytes of one row, of the largest tour and of the background, and the most slots that a tour can have.
pub(super) struct Needs {
    pub row: usize,
    pub tour: usize,
    pub background: usize,
    pub slots: usize,
}

/// The rows, the tours, the background and the blocks' scratch each get a quarter of the budget.
pub(super) fn with_adder<T>(
    gpu: &'static Gpu,
    limit: Option<usize>,
    needs: Needs,
    work: &mut dyn FnMut(&mut dyn Adder) -> Result<T>,
) -> Result<T> {
    let (_range, budget) = (Range::new(c"woodlot: explain"), Budget::new(gpu, limit, 0)?);
    let a_slot = if needs.background > 0 { FORK_BYTES } else { SLOT_BYTES };
    let a_block = needs.slots * a_slot + size_of::<Pass>();
    let needed = 4 * needs.row.max(needs.tour).max(needs.background).max(2 * a_block);
    if needed > budget.bytes {
        return Err(budget.refusal(needed));
    }
    let stream = gpu.stream()?;
    let (cells, sums) = (stream.alloc(0)?, stream.alloc(0)?);
    let result = work(&mut GpuAdder { stream, room: budget.bytes / 4, cells, sums, rows: 0 });
    let trimmed = trim(gpu);
    gpu.report_profile();
    result.and_then(|result| trimmed.map(|()| result))
}

struct GpuAdder {
    stream: Stream,
    room: usize,
    cells: Buffer<f32>,
    sums: Buffer<i64>,
    rows: usize,
}

/// The tours of a group on the device.
struct Loaded {
    views: Buffer<TourView>,
    _storage: (Buffer<Node>, Buffer<f64>, Buffer<Step>, [Buffer<u32>; 2]),
}

impl Loaded {
    /// A walk of `pairs` needs the splits' slots, and a pass round a tour its steps.
    fn new(stream: &Stream, tours: &[Tour], pairs: bool) -> Result<Self> {
        let steps_of = |tour: &Tour| if pairs { 0 } else { tour.steps.len() };
        let slots_of = |tour: &Tour| if pairs { tour.slots.len() } else { 0 };
        let _storage = (
            join(stream, tours.iter().map(|tour| &tour.nodes[..]).collect())?,
            join(stream, tours.iter().map(|tour| &tour.tree.details[..]).collect())?,
            join(stream, tours.iter().map(|tour| &tour.steps[..steps_of(tour)]).collect())?,
            [
                join(stream, tours.iter().map(|tour| &tour.columns[..]).collect())?,
                join(stream, tours.iter().map(|tour| &tour.slots[..slots_of(tour)]).collect())?,
            ],
        );
        let mut next = (
            _storage.0.ptr(),
            _storage.1.ptr(),
            _storage.2.ptr(),
            _storage.3[0].ptr(),
            _storage.3[1].ptr(),
        );
        let views = tours.iter().map(|tour| {
            let (nodes, details, steps, columns, node_slots) = next;
            next = (
                nodes.add(tour.nodes.len()),
                details.add(tour.tree.details.len()),
                steps.add(steps_of(tour)),
                columns.add(tour.columns.len()),
                node_slots.add(slots_of(tour)),
            );
            let (step_count, slots) = (tour.steps.len() as u32, tour.columns.len() as u32);
            TourView { nodes, details, steps, columns, node_slots, step_count, slots }
        });
        Ok(Self { views: stream.to_device(&Vec::from_iter(views))?, _storage })
    }
}

/// Uploads `parts` one after another. Small ones go together, since each copy has a cost of its own.
fn join<T: Copy + Send + Sync>(stream: &Stream, parts: Vec<&[T]>) -> Result<Buffer<T>> {
    const COPY_BYTES: usize = 1 << 20;
    let all = stream.alloc(parts.iter().map(|part| part.len()).sum())?;
    let a_copy =
        COPY_BYTES / (size_of::<T>() * parts.iter().fold(1, |most, part| part.len().max(most)));
    let mut next = all.ptr();
    let copies = parts.chunks(a_copy.max(1)).map(|parts| {
        let end = next.add(parts.iter().map(|part| part.len()).sum());
        (parts, std::mem::replace(&mut next, end))
    });
    // SAFETY: each copy has its own room in the buffer.
    try_each(copies, |(parts, to)| unsafe {
        Ok(if let [only] = parts {
            stream.upload(only, to)
        } else {
            stream.upload(&parts.concat(), to)
        }?)
    })?;
    Ok(all)
}

impl Adder for GpuAdder {
    fn room(&self) -> usize {
        self.room
    }

    fn groups_at_once(&self) -> usize {
        (self.room / MOST_SCRATCH_BYTES).clamp(1, GROUPS_AT_ONCE)
    }

    fn start(&mut self, cells: Vec<f32>, rows: usize, sums: usize) -> Result<()> {
        (self.cells, self.sums) = (self.stream.to_device(&cells)?, self.stream.zeros(sums)?);
        self.rows = rows;
        Ok(self.stream.synchronize()?)
    }

    fn add(&self, group: &Group, rows: usize, control: &Control) -> Result<()> {
        let (stream, background) = (&self.stream.gpu().stream()?, group.background);
        let others = background.map_or(1, |own| own.rows);
        let tiles = (self.rows * others).div_ceil(THREADS);
        let tours = Loaded::new(stream, &group.tours, background.is_some())?;
        let cells = stream.to_device(background.map_or(&[][..], |own| &own.cells))?;
        let slots = |own: &Tour| background.map_or(own.columns.len(), |_| own.most_columns);
        let most_slots = group.tours.iter().map(slots).fold(0, usize::max);
        let (near, far) = match background {
            Some(_) => (0, most_slots * FORK_BYTES),
            None if most_slots <= NEAR_SLOTS => (most_slots * SLOT_BYTES, 0),
            None => (0, most_slots * SLOT_BYTES),
        };
        let (program, name) = match group.passes.iter().any(|own| own.channel.partner != NO_SLOT) {
            _ if background.is_some() => (background_program(), "walk_pairs"),
            true => (shap_program(far == 0), "go_round_paired"),
            false => (shap_program(far == 0), "go_round"),
        };
        let kernel = stream.gpu().module(&program)?.kernel(name)?;
        let room = self.room.min(MOST_SCRATCH_BYTES);
        let most_blocks = (room / (far + size_of::<Pass>())).clamp(1, MOST_BLOCKS);
        let scratch = stream.alloc(far * most_blocks.min(tiles * group.passes.len()))?;
        let (mut done, all) = (0, tiles * group.passes.len());
        for passes in group.passes.chunks((most_blocks / tiles).max(1)) {
            let passes = stream.to_device(passes)?;
            for first_tile in (0..tiles).step_by(most_blocks) {
                let args = ShapArgs {
                    cells: self.cells.ptr(),
                    background: cells.ptr(),
                    tours: tours.views.ptr(),
                    passes: passes.ptr(),
                    sums: self.sums.ptr(),
                    scratch: scratch.ptr(),
                    rows: self.rows as u32,
                    background_rows: others as u32,
                    first_tile: first_tile as u64,
                    most_slots: most_slots as u32,
                    classifies: group.schema.classifies().into(),
                };
                let blocks = most_blocks.min(tiles - first_tile);
                let grid = Grid::new(blocks, THREADS);
                // SAFETY: each block has its slots, and all the buffers outlive the wait below.
                unsafe { stream.launch(&kernel, grid.rows(passes.len()).shared(near), &args) }?;
                stream.synchronize()?;
                control.advance(progress(rows, done..done + blocks * passes.len(), all));
                done += blocks * passes.len();
                control.check()?;
            }
        }
        Ok(())
    }

    fn finish(&mut self) -> Result<Vec<i64>> {
        self.cells = self.stream.alloc(0)?;
        Ok(std::mem::replace(&mut self.sums, self.stream.alloc(0)?).to_vec()?)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    #[ignore = "needs a real NVRTC"]
    fn the_kernels_compile() {
        woodlot_emulator::compile_with_real_nvrtc(&[
            super::shap_program(false),
            super::shap_program(true),
            super::background_program(),
        ]);
    }
}
