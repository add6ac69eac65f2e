//! Replaces `drafts.rs` outside Unix, where no list of unfinished files is kept.

pub struct Listed;

impl Listed {
    pub fn new(_: &std::path::Path) -> Self {
        Self
    }
}

/// Ends the process.
pub fn abandon(status: i32) -> ! {
    std::process::exit(status)
}
