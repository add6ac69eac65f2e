//! The errors of a Parquet file, and their wording.

use parquet::errors::{ParquetError, Result};

use crate::guard::without_panic;

pub fn damaged(reason: &str) -> ParquetError {
    ParquetError::General(reason.into())
}

/// For what is sound, and cannot be read here.
pub fn unsupported(reason: impl Into<String>) -> ParquetError {
    ParquetError::NYI(reason.into())
}

/// Runs `work`, and puts its error or its panic into words.
pub fn guarded<T>(work: impl FnOnce() -> Result<T>) -> Result<T, String> {
    let cause = match without_panic(work) {
        Some(Ok(value)) => return Ok(value),
        Some(Err(ParquetError::NYI(reason))) => return Err(reason.replace(char::is_control, " ")),
        Some(Err(ParquetError::General(reason))) => reason,
        Some(Err(cause)) => cause.to_string(),
        None => "its parts do not fit together".into(),
    };
    let cause = cause.replace(char::is_control, " ");
    Err(format!("this Parquet file is damaged or cut short ({cause})"))
}
