//! Predictions, leaves and paths on the CPU, a block of rows to a thread.

use rayon::prelude::*;

use super::Paths;
use super::walk::Block;
use crate::error::{Result, try_table};
use crate::gpu::with_host_matrix;
use crate::host::check_room;
use crate::matrix::Matrix;
use crate::model::Model;
use crate::options::{Options, Watch};
use crate::sample::Bootstrap;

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
    with_host_matrix(x, |x| {
        let one = |(index, out): (usize, &mut [T]), watch: &Watch| {
            let first = index * rows;
            Block::read(x, first..first + out.len() / width, watch).map(|block| work(&block, out))
        };
        let Some(threads) = threads else {
            let mut blocks = result.chunks_mut(rows * width).enumerate();
            return blocks.try_for_each(|block| one(block, &Watch::default()));
        };
        options.run(threads, x.rows(), |watch| {
            let blocks = result.par_chunks_mut(rows * width).enumerate().with_max_len(1);
            let outcomes = blocks.map(|block| {
                watch.check()?;
                one(block, watch).map(|()| watch.advance(rows))
            });
            outcomes.find_first(Result::is_err).unwrap_or(Ok(()))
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

pub(super) fn mean(
    model: &Model,
    x: &Matrix,
    options: &Options,
    threads: Option<usize>,
) -> Result<Vec<f64>> {
    by_block(x, options, threads, [model.width(), 0], |block, sums| {
        mean_into(model, block, sums, |_, _| true)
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
        mean_into(model, block, &mut sums, |_, _| true);
        classes.copy_from_slice(&model.most_likely(&sums));
    })
}

pub(super) fn mean_out_of_bag(
    model: &Model,
    x: &Matrix,
    bootstrap: &Bootstrap,
    options: &Options,
    threads: Option<usize>,
) -> Result<Vec<f64>> {
    let drawn: Vec<Vec<u64>> = options.run(threads.unwrap_or(1), x.rows(), |watch| {
        let rows_of = |seed| {
            let mut drawn = vec![0u64; x.rows().div_ceil(64)];
            bootstrap.visit(seed, watch, |row| drawn[row / 64] |= 1 << (row % 64))?;
            Ok(drawn)
        };
        model.trees.par_iter().map(|tree| rows_of(tree.seed)).collect()
    })?;
    let left_out = |tree: usize, row: usize| drawn[tree][row / 64] >> (row % 64) & 1 == 0;
    by_block(x, options, threads, [model.width(), 0], |block, sums| {
        mean_into(model, block, sums, left_out)
    })
}

pub(super) fn leaves(
    model: &Model,
    x: &Matrix,
    options: &Options,
    threads: Option<usize>,
) -> Result<Vec<u32>> {
    let numbers: Vec<&[u32]> = model.trees.iter().map(|tree| tree.numbers()).collect();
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
    let numbers: Vec<&[u32]> = model.trees.iter().map(|tree| tree.numbers()).collect();
    let roots = running_totals(numbers.iter().map(|numbers| numbers.len()));
    let paths = by_block(x, options, threads, [1, 0], |block, paths: &mut [Vec<usize>]| {
        for ((tree, numbers), root) in model.trees.iter().zip(&numbers).zip(&roots) {
            for (row, path) in paths.iter_mut().enumerate().take_while(|_| block.goes_on()) {
                let next = |&at: &usize| {
                    let split = Some(&tree.nodes[at]).filter(|node| !node.is_leaf())?;
                    Some(
                        split.link as usize
                            + usize::from(split.goes_right(block.get(row, split.feature()))),
                    )
                };
                let passed = std::iter::successors(Some(0), next);
                path.extend(passed.map(|at| root + numbers[at] as usize));
            }
        }
    })?;
    let offsets = running_totals(paths.iter().map(Vec::len));
    Ok(Paths { offsets, nodes: paths.into_iter().flatten().collect(), roots })
}

/// Zero, and then the total after each of `lengths`.
fn running_totals(lengths: impl Iterator<Item = usize>) -> Vec<usize> {
    let mut totals = vec![0];
    lengths.for_each(|length| totals.push(totals[totals.len() - 1] + length));
    totals
}
