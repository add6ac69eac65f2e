//! The rows that a forest's trees drew, and those that they left out.

use crate::data::bootstrap::Bootstrap;
use crate::data::dataset::Dataset;
use crate::error::{Error, Result, try_table};
use crate::model::Model;
use crate::numeric::random::Key;
use crate::runtime::control::Control;
use crate::runtime::options::Options;
use crate::runtime::threads::try_each;

/// For each tree, a bit for each row that its bootstrap drew.
pub(super) struct Drawn {
    bits: Vec<u64>,
    words: usize,
}

impl Drawn {
    pub fn new(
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
    pub fn has(&self, tree: usize, row: usize) -> bool {
        self.bits[tree * self.words + row / 64] >> (row % 64) & 1 == 1
    }
}

impl Model {
    pub(crate) fn bootstrap(&self, data: &Dataset) -> Result<Bootstrap> {
        let bootstrap = self.params().bootstrap(data)?;
        bootstrap
            .ok_or_else(|| Error::Invalid("out-of-bag rows need a forest with bootstrap".into()))
    }
}

/// The rows of `data` that have any weight, or the `most` that stand for them, in rising order.
pub(crate) fn sample_rows(data: &Dataset, most: usize) -> Vec<u32> {
    let rows = data.rows().filter(|&row| data.weights.is_none_or(|all| all[row] > 0.0));
    let (mut left, mut wanted) = (rows.clone().count() as u64, most as u64);
    let is_taken = |_: &usize| {
        let is_taken = Key::root(0).below(left, left) < wanted;
        (left, wanted) = (left - 1, wanted - u64::from(is_taken));
        is_taken
    };
    rows.filter(is_taken).map(|row| row as u32).collect()
}

/// The places in `sample` of the rows that the tree of this `seed` did not draw.
pub(crate) fn left_out(
    sample: &[u32],
    bootstrap: &Bootstrap,
    seed: u64,
    control: &Control,
) -> Result<Vec<u32>> {
    let mut bits = vec![0u64; bootstrap.rows.div_ceil(64)];
    bootstrap.visit(seed, control, |row| bits[row / 64] |= 1 << (row % 64))?;
    let is_out = |row: usize| bits[row / 64] >> (row % 64) & 1 == 0;
    Ok((0..).zip(sample).filter(|own| is_out(*own.1 as usize)).map(|own| own.0).collect())
}
