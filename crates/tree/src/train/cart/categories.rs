//! Features whose values are categories, which are split by subsets.
//!
//! In each node, a builder puts the categories in an order, and gives each row its category's place
//! in that order as its rank. The usual search then tries every cut of that order; cpu/order.rs says
//! which order it is. Afterwards `finish` reads each split's subset off the rows on its two sides.

use super::params::Params;
use crate::data::cpu::ranks::HostRanks;
use crate::data::dataset::Dataset;
use crate::data::gpu::matrix::with_host_matrix;
use crate::data::matrix::Matrix;
use crate::data::wide::{LARGE, WideFeature};
use crate::error::{Error, Result, require, try_table};
use crate::model::Criterion;
use crate::runtime::control::Control;

/// Checks the categorical features, and ranks them, if there are any, in host memory.
pub(super) fn rank(data: &Dataset, params: &Params) -> Result<Option<HostRanks>> {
    let (features, rows) = (&params.categorical, data.x.rows());
    if features.is_empty() {
        return Ok(None);
    }
    require!(
        params.criterion != Criterion::AbsoluteError,
        "Categorical features are not supported with criterion='absolute_error'."
    );
    require!(data.x.dense().is_some(), "Categorical features not supported with sparse inputs");
    let mut cells: Vec<f32> = try_table(rows, features.len())?;
    with_host_matrix(&data.x, |x| {
        let mut columns = features.iter().zip(cells.chunks_mut(rows));
        columns.try_for_each(|(&feature, cells)| read(x, feature as usize, data.subset, cells))
    })?;
    HostRanks::new(&Matrix::from_columns(&cells, features.len())?, None, &Control::default())
        .map(Some)
}

fn read(x: &Matrix, feature: usize, subset: Option<&[u32]>, cells: &mut [f32]) -> Result<()> {
    x.dense().inspect(|own| own.transposed().read_rows(feature, 0..x.rows(), 0, cells));
    if let Some(row) = cells.iter().position(|cell| cell.is_infinite()) {
        return Err(Error::infinite(row, feature));
    }
    let may_be_wide = x.may_be_wide(feature) && cells.iter().any(|cell| cell.abs() >= LARGE);
    require!(
        !may_be_wide || WideFeature::find(x, feature, subset, cells)?.is_none(),
        "{}",
        WideFeature::not_categorical(feature)
    );
    Ok(())
}
