//! The forms in which a fit has its features. None of them changes the model.

use super::lanes;
use super::row_table::{LEVELS, RowTable};
use super::screen::{Screen, can_screen};
use crate::data::cpu::columns::Columns;
use crate::data::cpu::distinct::are_likely_few;
use crate::data::cpu::ranks::HostRanks;
use crate::data::cpu::sparse::{SparseKeys, SparseRows};
use crate::data::cpu::unranked::{Order, Unranked};
use crate::data::matrix::{Matrix, Storage};
use crate::error::Result;
use crate::model::Tree;
use crate::runtime::control::Control;
use crate::train::cart::finish::restore_thresholds;
use crate::train::cart::job::Job;
use crate::train::cart::params::{Params, Splitter};

/// How often a fit must visit the average cell for it to pay to rank the matrix: by sorting, and by
/// hashing, as for columns of few values.
const SORTING_VISITS: f64 = 2.0;
const HASHING_VISITS: f64 = 0.25;
/// And to copy the matrix into another order.
const COPYING_VISITS: f64 = 0.25;
/// Sparse columns with this many cells on average sort as fast by their keys as by ranks.
const FEW_CELLS: usize = 16;
/// A sparse matrix is not copied by row for the sake of nodes with fewer rows than this.
const SMALL_NODE: usize = 4;

#[derive(Clone, Copy)]
pub(super) struct Source<'a> {
    pub columns: Columns<'a>,
    pub sparse_rows: Option<&'a SparseRows>,
    pub screen: Option<&'a Screen<'a>>,
}

impl<'a> Source<'a> {
    fn of(columns: Columns<'a>) -> Self {
        Self { columns, sparse_rows: None, screen: None }
    }
}

/// Whether the matrix is sparse, and no number of fits would pay for its ranks.
pub(crate) fn has_short_columns(x: &Matrix) -> bool {
    x.dense().is_none() && x.stored_cells() <= FEW_CELLS * x.features()
}

/// Whether fits that visit the average cell so often gain less from ranks than these cost.
fn is_light(x: &Matrix, visits: f64) -> bool {
    has_short_columns(x)
        || visits < SORTING_VISITS && (visits < HASHING_VISITS || !are_likely_few(x))
}

/// Keys for so many `fits` with `params` to share, if they look at too few cells to pay for ranks.
pub(crate) fn shared_keys(
    x: &Matrix,
    params: &Params,
    fits: usize,
    control: &Control,
) -> Result<Option<HostRanks>> {
    let leaves = params.max_leaf_nodes.unwrap_or(usize::MAX).min(x.rows());
    let depth = params.max_depth.unwrap_or(usize::MAX).min(leaves.max(1).ilog2() as usize + 1);
    let share = params.max_features.of(x.features()) as f64 / x.features() as f64;
    let visits = fits as f64 * depth as f64 * share;
    if params.splitter == Splitter::Random || !params.categorical.is_empty() || !is_light(x, visits)
    {
        return Ok(None);
    }
    let order = if visits < COPYING_VISITS { Order::Any } else { Order::ByColumn };
    Unranked::new(x, order, control)?.map(HostRanks::of_keys).transpose()
}

/// Gives `grow` the source that suits `job`.
pub(super) fn with_source(
    job: &Job,
    shared: Option<&HostRanks>,
    control: &Control,
    grow: &dyn Fn(Source) -> Result<Vec<Tree>>,
) -> Result<Vec<Tree>> {
    let (x, is_random) = (&job.data.x, job.params.splitter == Splitter::Random);
    let visits = job.work() / (x.rows() as f64 * x.features() as f64);
    let by_sparse = |columns: Columns| {
        let (shape, small) =
            ([x.rows(), x.features()], SMALL_NODE.max(job.min_split_rows as usize));
        let pays = job.levels() >= LEVELS
            && visits >= COPYING_VISITS
            && SparseRows::serve(shape, x.stored_cells(), small, job.max_features as usize);
        let column = |feature: usize| columns.sparse(feature as u32);
        let rows = pays.then(|| SparseRows::new(shape, column)).transpose()?;
        grow(Source { sparse_rows: rows.as_ref(), ..Source::of(columns) })
    };
    if let Some(unranked) = shared.and_then(|shared| shared.unranked.as_ref()) {
        return grow(Source::of(Columns::DenseKeys(unranked)));
    }
    let needs_no_ranks =
        || if is_random { lanes::are_available() } else { shared.is_none() && is_light(x, visits) };
    if job.categories.is_none() && needs_no_ranks() {
        let order = match is_random {
            _ if visits < COPYING_VISITS => Order::Any,
            true => Order::ByRow,
            false => Order::ByColumn,
        };
        if let (Storage::SparseColumns(sparse), None) = (x.storage, shared) {
            return by_sparse(Columns::SparseKeys(&SparseKeys::new(sparse)?));
        } else if let Some(unranked) = &Unranked::new(x, order, control)? {
            return grow(Source::of(Columns::DenseKeys(unranked)));
        }
    }
    let own;
    let ranks = match shared {
        Some(ranks) => ranks,
        None => {
            own = HostRanks::new(x, job.data.subset, control)?;
            &own
        }
    };
    if x.dense().is_none() {
        return by_sparse(Columns::SparseRanks(ranks));
    }
    let mut columns = ranks.columns();
    let table = RowTable::new(job, &columns, can_screen(job), control);
    if let Some(table) = &table {
        table.lend_to(&mut columns);
    }
    let screen = Screen::new(job, &columns, table.as_ref());
    let mut trees =
        grow(Source { screen: screen.as_ref(), ..Source::of(Columns::DenseRanks(&columns)) })?;
    restore_thresholds(&mut trees, &ranks.large.wide);
    Ok(trees)
}
