//! What all nodes of one tree share.

use super::source::Source;
use super::threads::Threads;
use crate::runtime::control::Control;
use crate::train::cart::job::{Job, Minima};

pub(super) struct Grower<'a> {
    pub job: &'a Job<'a>,
    pub source: Source<'a>,
    pub fractions: Option<&'a [f64]>,
    pub minima: Minima,
    pub control: &'a Control,
    pub threads: &'a Threads<'a>,
}
