//! Predictions, leaves and paths on the CPU, a block of rows to a thread.

use std::hint::select_unpredictable;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed};

use woodlot_memory::{Reserve, check_room, grow};

use super::drawn::Drawn;
use super::request::{Request, TakeLeaves};
use super::swap::walk_versions;
use super::walk::{ABREAST, Block};
use super::zeros::Columns;
use crate::data::matrix::Matrix;
use crate::error::{Result, try_table};
use crate::model::{Model, Node};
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

/// A block's cells stay in cache while it meets one tree after another. It has a few for each of
/// the model's nodes, within these limits, as a large model is read anew for each block.
const BLOCK_CELLS: [usize; 2] = [1 << 16, 1 << 20];

/// Sparse rows are made dense if they have no more than this many cells for each step of their walks.
const CELLS_A_STEP: f64 = 48.0;

/// One prediction, and what it runs with.
#[derive(Clone, Copy)]
pub(super) struct Call<'a> {
    pub model: &'a Model,
    /// On the host.
    pub x: &'a Matrix<'a>,
    pub request: Request<'a>,
    pub options: &'a Options<'a>,
    /// `None` to work on the calling thread.
    pub threads: Option<usize>,
}

impl Call<'_> {
    /// Gives `work` each block of rows and its part of the `result`. `work` may take `scratch` numbers
    /// of its own for each row.
    fn by_block<T: Send>(
        &self,
        result: &mut [T],
        scratch: usize,
        work: impl Fn(&Block, &mut [T]) -> Result<()> + Sync,
    ) -> Result<()> {
        let (x, threads) = (self.x, self.threads);
        let width = (result.len() / x.rows().max(1)).max(1);
        let stored = 1 + x.stored_cells() / x.rows().max(1);
        let steps = self.model.steps(x) / x.rows().max(1) as f64;
        let fitting = |cells: usize, cells_a_row: usize| {
            let most = (BLOCK_CELLS[1] / cells_a_row).min(x.rows().div_ceil(threads.unwrap_or(1)));
            (cells / cells_a_row).max(ABREAST).min(most).max(1)
        };
        let is_swapped = matches!(self.request, Request::Swapped(_));
        let by_columns = x.dense().is_none()
            && !is_swapped
            && Columns::pay(self.model, x, fitting(BLOCK_CELLS[1], stored.max(scratch)));
        let is_dense =
            x.dense().is_some() || (!by_columns && x.features() as f64 <= CELLS_A_STEP * steps);
        let cells_a_row = if is_dense { x.features() } else { stored }.max(scratch);
        let cells = self.model.nodes().saturating_mul(4).clamp(BLOCK_CELLS[0], BLOCK_CELLS[1]);
        let rows = fitting(if by_columns { BLOCK_CELLS[1] } else { cells }, cells_a_row);
        let mut working_bytes = (1 + usize::from(is_swapped))
            * (rows * (4 * cells_a_row + 12 * scratch + 64) + x.stored_cells() * 8);
        if by_columns {
            let nodes = self.model.trees.iter().map(|tree| tree.nodes.len()).max();
            working_bytes += 8 * (x.stored_cells() + x.features() + nodes.unwrap_or(0));
        }
        let one = |(index, out): (usize, &mut [T]), control: &Control| {
            let first = index * rows;
            let rows = first..first + out.len() / width;
            let block = match is_dense {
                true => Block::dense(x, rows, control)?,
                false => Block::read(x, rows, steps as usize, control)?,
            };
            work(&if by_columns { block.with_columns()? } else { block }, out)
        };
        let mut blocks = result.chunks_mut(rows * width).enumerate();
        let Some(threads) = threads else {
            let reserve = Reserve::new(working_bytes)?;
            let control = Control::of(&reserve);
            return blocks
                .try_for_each(|block| one(block, &control).and_then(|()| control.check()));
        };
        self.options.run(threads, working_bytes, x.rows(), |control| {
            let done = |()| control.advance(rows);
            try_each(blocks, |block| control.check().and_then(|()| one(block, control)).map(done))
                .map(drop)
        })
    }

    fn drawn(&self) -> Result<Option<Drawn>> {
        let Request::OutOfBag(bootstrap) = self.request else { return Ok(None) };
        Drawn::new(self.model, self.x.rows(), bootstrap, self.options, self.threads).map(Some)
    }

    pub fn values(&self, values: &mut [f64]) -> Result<()> {
        let (model, request, drawn) = (self.model, self.request, self.drawn()?);
        self.by_block(values, request.versions() * model.width(), |block, values| {
            predict_into(model, block, (request, drawn.as_ref()), values)
        })
    }

    pub fn classes(&self, classes: &mut [u32]) -> Result<()> {
        let (model, request) = (self.model, self.request);
        if let ([tree], Request::Values, None, 1) =
            (&model.trees[..], request, &model.sum, model.outputs())
        {
            // One tree's leaf tells the class, so a row needs no sums for all of them.
            let likeliest = |leaf: &Node| {
                let mut best = (0.0, 0);
                tree.leaf_values(leaf, &model.schema, |class, share| {
                    best = select_unpredictable(share > best.0, (share, class as u32), best);
                });
                best.1
            };
            let known = if tree.nodes.len() <= self.x.rows() { &tree.nodes[..] } else { &[] };
            let mut table = try_table(known.len(), 1)?;
            for (class, leaf) in table.iter_mut().zip(known).filter(|own| own.1.is_leaf()) {
                *class = likeliest(leaf);
            }
            return self.by_block(classes, 0, |block, classes| {
                block.walk(
                    model,
                    |_, _| true,
                    |_, row, leaf| {
                        classes[row] = table
                            .get(leaf)
                            .map_or_else(|| likeliest(&tree.nodes[leaf]), |&own| own);
                    },
                );
                Ok(())
            });
        }
        let width = request.versions() * model.width();
        check_room(self.threads.unwrap_or(1) * width * size_of::<f64>())?;
        self.by_block(classes, width, |block, classes| {
            let mut sums = vec![0.0; block.rows.len() * width];
            predict_into(model, block, (request, None), &mut sums)?;
            classes.copy_from_slice(&model.most_likely(&sums));
            Ok(())
        })
    }

    pub fn by_leaves<T: Send>(&self, result: &mut [T], take: TakeLeaves<T>) -> Result<()> {
        let model = self.model;
        self.by_block(result, model.trees(), |block, result| {
            let rows = block.rows.len();
            let mut places = vec![0; rows * model.trees()];
            block.walk(
                model,
                |_, _| true,
                |tree, row, leaf| places[tree * rows + row] = leaf as u32,
            );
            take(&places, result);
            Ok(())
        })
    }

    /// Whether each leaf is reached by as many drawn rows as it holds.
    pub fn fills_leaves(&self) -> Result<bool> {
        let (model, Some(drawn)) = (self.model, self.drawn()?) else { return Ok(false) };
        let roots = running_totals(model.trees.iter().map(|tree| tree.nodes.len()))?;
        let mut counts = Vec::new();
        grow(&mut counts, model.nodes())?;
        counts.resize_with(model.nodes(), AtomicU32::default);
        self.by_block(&mut vec![(); self.x.rows()], 0, |block, _| {
            let wanted = |tree, row| drawn.has(tree, block.rows.start + row);
            block.walk(model, wanted, |tree, _, leaf| {
                _ = counts[roots[tree] + leaf].fetch_add(1, Relaxed)
            });
            Ok(())
        })?;
        let mut nodes = model.trees.iter().flat_map(|tree| &tree.nodes).zip(counts);
        Ok(nodes.all(|(node, count)| !node.is_leaf() || node.rows() == count.into_inner()))
    }

    /// `numbers` are those that users see for each tree's nodes.
    pub fn paths(&self, numbers: &[&[u32]]) -> Result<Paths> {
        let (model, rows) = (self.model, self.x.rows());
        let roots = running_totals(numbers.iter().map(|numbers| numbers.len()))?;
        // The paths are walked twice, so that the result is asked for once and at its full size.
        let mut lengths: Vec<usize> = try_table(rows, 1)?;
        self.by_block(&mut lengths, 0, |block, lengths| {
            follow(model, block, |_, row, _| lengths[row] += 1);
            Ok(())
        })?;
        let offsets = running_totals(lengths.into_iter())?;
        let mut nodes = Vec::new();
        grow(&mut nodes, offsets[rows])?;
        nodes.resize_with(offsets[rows], AtomicUsize::default);
        self.by_block(&mut vec![(); rows], 1, |block, _| {
            let mut next = offsets[block.rows.clone()].to_vec();
            follow(model, block, |tree, row, at| {
                nodes[next[row]].store(roots[tree] + numbers[tree][at] as usize, Relaxed);
                next[row] += 1;
            });
            Ok(())
        })?;
        let nodes = nodes.into_iter().map(AtomicUsize::into_inner).collect();
        Ok(Paths { offsets, nodes, roots })
    }
}

/// Fills `values` with the predictions of a block's rows, or of their versions.
fn predict_into(
    model: &Model,
    block: &Block,
    (request, drawn): (Request, Option<&Drawn>),
    values: &mut [f64],
) -> Result<()> {
    let (width, scores) = (model.width(), model.baseline().len());
    // A fresh page that is read before it is written faults twice.
    values.fill(0.0);
    if scores > 0 {
        values
            .chunks_exact_mut(width)
            .for_each(|row| row[..scores].copy_from_slice(model.baseline()));
    }
    let mut add = inlined(
        #[inline(always)]
        |index: usize, row: usize, leaf: usize| {
            let (tree, sums) = (&model.trees[index], &mut values[row * width..][..width]);
            let leaf = &tree.nodes[leaf];
            match scores {
                0 if width > 1 || model.schema.classifies() => {
                    tree.leaf_values(leaf, &model.schema, |channel, value| sums[channel] += value)
                }
                0 | 1 => sums[0] += leaf.value,
                _ => sums[index % scores] += leaf.value,
            }
        },
    );
    let mut counts = vec![0u32; drawn.map_or(0, |_| block.rows.len())];
    match (request, drawn) {
        (Request::Swapped(swaps), _) => {
            walk_versions(model, [block, &block.beside(&swaps.other)?], swaps, add)
        }
        (_, Some(drawn)) => {
            let wanted = |tree, row| !drawn.has(tree, block.rows.start + row);
            block.walk(model, wanted, |tree, row, leaf| {
                counts[row] += 1;
                add(tree, row, leaf);
            })
        }
        _ => block.walk(model, |_, _| true, add),
    }
    for (at, row) in values.chunks_exact_mut(width).enumerate() {
        let trees = counts.get(at).map_or(model.trees() as f64, |&count| count.into());
        match &model.sum {
            Some(sum) => sum.apply_link(row),
            None if trees == 1.0 => {}
            None => row.iter_mut().for_each(|sum| *sum /= trees),
        }
    }
    Ok(())
}

/// Only an argument can be marked as inlined.
fn inlined<F>(closure: F) -> F {
    closure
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
