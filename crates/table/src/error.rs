//! Errors that say where in which file, and what to do.

use std::fmt::Display;
use std::path::Path;

use woodlot_memory::Shortage;

/// The result of anything in this crate that can fail.
pub type Result<T> = std::result::Result<T, Error>;

/// Why a table could not be read.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub(crate) message: String,
    /// Whether the cause is a lack of memory, and not the table.
    pub is_out_of_memory: bool,
}

impl From<Shortage> for Error {
    fn from(shortage: Shortage) -> Self {
        Self {
            message: format!("the table does not fit in memory: {shortage}"),
            is_out_of_memory: true,
        }
    }
}

impl Error {
    pub(crate) fn new(problem: impl Display) -> Self {
        Self { message: problem.to_string(), is_out_of_memory: false }
    }

    pub(crate) fn in_file(path: &Path, problem: impl Display) -> Self {
        Self::new(format!("{}: {problem}", path.display()))
    }

    pub(crate) fn at_line(path: &Path, line: u64, problem: impl Display) -> Self {
        Self::in_file(path, format_args!("line {line}: {problem}"))
    }
}

/// `text` in quotes, escaped, and cut to a length that suits a message.
pub fn quoted(text: &str) -> String {
    match text.char_indices().nth(60) {
        Some((end, _)) => format!("{:?}...", &text[..end]),
        None => format!("{text:?}"),
    }
}

/// The first few of `names`, quoted.
pub fn listed(names: &[impl AsRef<str>]) -> String {
    const SHOWN: usize = 20;
    let shown: Vec<_> = names.iter().take(SHOWN).map(|name| quoted(name.as_ref())).collect();
    match names.len().saturating_sub(SHOWN) {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}
