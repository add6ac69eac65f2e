//! Predictions, leaves and paths on the CPU, a block of rows to a thread.

use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed};

use woodlot_memory::{Reserve, check_room, grow};

use super::walk::Block;
use crate::data::bootstrap::Bootstrap;
use crate::data::gpu::matrix::with_host_matrix;
use crate::data::matrix::Matrix;
use crate::error::{Result, try_table};
use crate::model::Model;
use crate::runtime::control::Control;
use crate::runtime::options::Options;
use crate::runtime::threads::try_each;

/// The nodes that each row passes, as the rows of a compressed sparse matrix.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Paths {
    /// Row `r` passes `nodes[offsets[r]..offsets[r + 1]]`.
    pub offsets: Vec<usize>,
    /// Node numbers, counted through all trees.
    pub nodes: Vec<usize>,
    /// The number of each tree's root, and last the number of nodes.
    pub roots: Vec<usize>,
}

/// A block's cells stay in cache while it meets one tree after another.
const BLOCK_CELLS: usize = 1 << 20;

/// Gives `work` each block of rows and its part of the result, which has `width` items a row.
/// `work` may take `scratch` numbers of its own for each row.
fn by_block<T: Clone + Default + Send>(
    x: &Matrix,
    options: &Options,
    threads: Option<usize>,
    [width, scratch]: [usize; 2],
    work: impl Fn(&Block, &mut [T]) + Sync,
) -> Result<Vec<T>> {
    let cells_a_row = if x.dense().is_some() { x.features() } else { 1 }.max(scratch);
    let rows = (BLOCK_CELLS / cells_a_row).min(x.rows().div_ceil(threads.unwrap_or(1))).max(1);
    let mut result = try_table(x.rows(), width)?;
    let working_bytes = rows * (4 * cells_a_row + 12 * scratch + 64) + x.stored_cells() * 8;
    with_host_matrix(x, |x| {
        let one = |(index, out): (usize, &mut [T]), control: &Control| {
            let first = index * rows;
            Block::read(x, first..first + out.len() / width, control).map(|block| work(&block, out))
        };
        let Some(threads) = threads else {
            let reserve = Reserve::new(working_bytes)?;
            let (control, mut blocks) =
                (Control::of(&reserve), result.chunks_mut(rows * width).enumerate());
            return blocks
                .try_for_each(|block| one(block, &control).and_then(|()| control.check()));
        };
        options.run(threads, working_bytes, x.rows(), |control| {
            let blocks = result.chunks_mut(rows * width).enumerate();
            let done = |()| control.advance(rows);
            try_each(blocks, |block| control.check().and_then(|()| one(block, control)).map(done))
                .map(drop)
        })
    })?;
    Ok(result)
}

/// Turns zeroed `sums` into the mean over the trees that `wanted(tree, row)` accepts.
fn mean_into(
    model: &Model,
    block: &Block,
    sums: &mut [f64],
    wanted: impl Fn(usize, usize) -> bool,
) {
    let (width, mut counts) = (model.width(), vec![0u32; block.rows.len()]);
    block.walk(
        model,
        |tree, row| wanted(tree, block.rows.start + row),
        |tree, row, leaf| {
            let tree = &model.trees[tree];
            counts[row] += 1;
            tree.leaf_values(&tree.nodes[leaf], &model.schema, |channel, value| {
                sums[row * width + channel] += value;
            });
        },
    );
    for (sums, count) in sums.chunks_exact_mut(width).zip(counts) {
        sums.iter_mut().for_each(|sum| *sum /= f64::from(count));
    }
}

/// Turns zeroed `values` into the block's predictions.
fn predict_into(model: &Model, block: &Block, values: &mut [f64]) {
    let Some(sum) = &model.sum else { return mean_into(model, block, values, |_, _| true) };
    let (scores, width) = (sum.scores(), sum.width());
    values.chunks_exact_mut(width).for_each(|row| row[..scores].copy_from_slice(&sum.baseline));
    let add = |tree: usize, row: usize, leaf: usize| {
        let score = if scores == 1 { 0 } else { tree % scores };
        values[row * width + score] += model.trees[tree].nodes[leaf].value;
    };
    block.walk(model, |_, _| true, add);
    values.chunks_exact_mut(width).for_each(|row| sum.apply_link(row));
}

pub(super) fn values(
    model: &Model,
    x: &Matrix,
    options: &Options,
    threads: Option<usize>,
) -> Result<Vec<f64>> {
    by_block(x, options, threads, [model.width(), 0], |block, values| {
        predict_into(model, block, values)
    })
}

pub(super) fn classes(
    model: &Model,
    x: &Matrix,
    options: &Options,
    threads: Option<usize>,
) -> Result<Vec<u32>> {
    check_room(threads.unwrap_or(1) * model.width() * size_of::<f64>())?;
    by_block(x, options, threads, [model.outputs(), model.width()], |block, classes| {
        let mut sums = vec![0.0; block.rows.len() * model.width()];
        predict_into(model, block, &mut sums);
        classes.copy_from_slice(&model.most_likely(&sums));
    })
}

/// For each tree, a bit for each row that its bootstrap drew.
struct Drawn {
    bits: Vec<u64>,
    words: usize,
}

impl Drawn {
    fn new(
        model: &Model,
        rows: usize,
        bootstrap: &Bootstrap,
        options: &Options,
        threads: Option<usize>,
    ) -> Result<Self> {
        let words = rows.div_ceil(64);
        let mut bits = try_table(model.trees(), words)?;
        options.run(threads.unwrap_or(1), 0, rows, |control| {
            try_each(bits.chunks_mut(words).zip(&model.trees), |(bits, tree)| {
                bootstrap.visit(tree.seed, control, |row| bits[row / 64] |= 1 << (row % 64))
            })
        })?;
        Ok(Self { bits, words })
    }

    #[inline]
    fn has(&self, tree: usize, row: usize) -> bool {
        self.bits[tree * self.words + row / 64] >> (row % 64) & 1 == 1
    }
}

pub(super) fn mean_out_of_bag(
    model: &Model,
    x: &Matrix,
    bootstrap: &Bootstrap,
    options: &Options,
    threads: Option<usize>,
) -> Result<Vec<f64>> {
    let drawn = Drawn::new(model, x.rows(), bootstrap, options, threads)?;
    by_block(x, options, threads, [model.width(), 0], |block, sums| {
        mean_into(model, block, sums, |tree, row| !drawn.has(tree, row))
    })
}

/// Whether each leaf is reached by as many drawn rows as it holds.
pub(super) fn fills_leaves(
    model: &Model,
    x: &Matrix,
    bootstrap: &Bootstrap,
    options: &Options,
    threads: Option<usize>,
) -> Result<bool> {
    let drawn = Drawn::new(model, x.rows(), bootstrap, options, threads)?;
    let roots = running_totals(model.trees.iter().map(|tree| tree.nodes.len()))?;
    let mut counts = Vec::new();
    grow(&mut counts, model.nodes())?;
    counts.resize_with(model.nodes(), AtomicU32::default);
    by_block(x, options, threads, [1, 0], |block, _: &mut [()]| {
        let wanted = |tree, row| drawn.has(tree, block.rows.start + row);
        block.walk(model, wanted, |tree, _, leaf| {
            _ = counts[roots[tree] + leaf].fetch_add(1, Relaxed)
        });
    })?;
    let mut nodes = model.trees.iter().flat_map(|tree| &tree.nodes).zip(counts);
    Ok(nodes.all(|(node, count)| !node.is_leaf() || node.rows() == count.into_inner()))
}

/// The numbers that users see for each tree's nodes.
fn numbers_of(model: &Model) -> Result<Vec<&[u32]>> {
    let largest = model.trees.iter().map(|tree| tree.nodes.len()).fold(0, usize::max);
    let reserve = Reserve::new(16 * (largest + 2 * model.trees()))?;
    model.trees.iter().map(|tree| Ok(reserve.alarm.check().map(|()| tree.numbers())?)).collect()
}

pub(super) fn leaves(
    model: &Model,
    x: &Matrix,
    options: &Options,
    threads: Option<usize>,
) -> Result<Vec<u32>> {
    let numbers = numbers_of(model)?;
    by_block(x, options, threads, [numbers.len(), 0], |block, leaves| {
        let arrive = |tree: usize, row: usize, leaf: usize| {
            leaves[row * numbers.len() + tree] = numbers[tree][leaf];
        };
        block.walk(model, |_, _| true, arrive);
    })
}

pub(super) fn paths(
    model: &Model,
    x: &Matrix,
    options: &Options,
    threads: Option<usize>,
) -> Result<Paths> {
    let numbers = numbers_of(model)?;
    let roots = running_totals(numbers.iter().map(|numbers| numbers.len()))?;
    // The paths are walked twice, so that the result is asked for once and at its full size.
    let lengths = by_block(x, options, threads, [1, 0], |block, lengths: &mut [usize]| {
        follow(model, block, |_, row, _| lengths[row] += 1);
    })?;
    let offsets = running_totals(lengths.into_iter())?;
    let mut nodes = Vec::new();
    grow(&mut nodes, offsets[x.rows()])?;
    nodes.resize_with(offsets[x.rows()], AtomicUsize::default);
    by_block(x, options, threads, [1, 1], |block, _: &mut [()]| {
        let mut next = offsets[block.rows.clone()].to_vec();
        follow(model, block, |tree, row, at| {
            nodes[next[row]].store(roots[tree] + numbers[tree][at] as usize, Relaxed);
            next[row] += 1;
        });
    })?;
    let nodes = nodes.into_iter().map(AtomicUsize::into_inner).collect();
    Ok(Paths { offsets, nodes, roots })
}

/// Calls `pass(tree, row, place of the node)` for each node that each of the block's rows passes.
fn follow(model: &Model, block: &Block, mut pass: impl FnMut(usize, usize, usize)) {
    for (index, tree) in model.trees.iter().enumerate() {
        for row in (0..block.rows.len()).take_while(|_| block.goes_on()) {
            let next = |&at: &usize| {
                let split = Some(&tree.nodes[at]).filter(|node| !node.is_leaf())?;
                Some(
                    split.link as usize
                        + usize::from(block.goes_right(row, tree, split, split.feature())),
                )
            };
            std::iter::successors(Some(0), next).for_each(|at| pass(index, row, at));
        }
    }
}

/// Zero, and then the total after each of `lengths`.
fn running_totals(lengths: impl ExactSizeIterator<Item = usize>) -> Result<Vec<usize>> {
    let mut totals = try_table(lengths.len() + 1, 1)?;
    lengths.enumerate().for_each(|(at, length)| totals[at + 1] = totals[at] + length);
    Ok(totals)
}
