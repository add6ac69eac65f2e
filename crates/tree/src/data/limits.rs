//! The largest data that a fit takes.

use crate::error::{Result, require};

/// The most rows that a fit takes.
pub const MAX_ROWS: usize = (1 << 31) - 1;
/// The most features that a fit takes.
pub const MAX_FEATURES: usize = 1 << 25;
/// The most classes in one output.
pub const MAX_CLASSES: usize = 1_000_000;
/// The largest size of a target or a weight. Weighted sums of squares then stay finite.
pub const MAX_MAGNITUDE: f64 = 1e90;

pub(crate) fn check_shape(rows: usize, features: usize) -> Result<()> {
    require!((1..=MAX_ROWS).contains(&rows), "a fit takes 1 to {MAX_ROWS} rows, not {rows}");
    require!(
        (1..=MAX_FEATURES).contains(&features),
        "a fit takes 1 to {MAX_FEATURES} features, not {features}"
    );
    Ok(())
}

pub(crate) fn check_weights(weights: &[f64], rows: usize) -> Result<()> {
    require!(weights.len() == rows, "{} weights do not match {rows} rows", weights.len());
    for (row, weight) in weights.iter().enumerate() {
        require!(
            (0.0..=MAX_MAGNITUDE).contains(weight),
            "row {row} has weight {weight:e}; a weight cannot be negative, NaN or larger than \
             {MAX_MAGNITUDE:e}"
        );
    }
    require!(
        weights.iter().any(|&weight| weight > 0.0),
        "every weight is zero; at least one row needs a non-zero weight"
    );
    Ok(())
}
