//! What all nodes of one tree share.

use super::screen::Screen;
use super::threads::Threads;
use crate::data::cpu::column::Column;
use crate::data::cpu::unranked::Unranked;
use crate::runtime::control::Control;
use crate::train::cart::job::{Job, Minima};

pub(super) struct Grower<'a> {
    pub job: &'a Job<'a>,
    pub columns: &'a [Column<'a>],
    /// Given where the columns have keys, and not ranks.
    pub unranked: Option<&'a Unranked>,
    pub screen: Option<&'a Screen<'a>>,
    pub fractions: Option<&'a [f64]>,
    pub minima: Minima,
    pub control: &'a Control,
    pub threads: &'a Threads<'a>,
}
