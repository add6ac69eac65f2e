//! A builder of trees, whichever tally it uses.

use super::grower::Grower;
use super::split::NodeBuffers;
use super::tallies::Tally;
use crate::data::entry::Entry;
use crate::error::Result;
use crate::train::cart::finish::Skeleton;

/// Grows a tree from its seed and its rows, in memory that it keeps for the next.
pub(super) type Builder = Box<dyn FnMut(&Grower, u64, Vec<Entry>) -> Result<Skeleton>>;

pub(super) fn new_builder<T: Tally + 'static>() -> Builder {
    let mut buffers = NodeBuffers::<T>::default();
    Box::new(move |grower, seed, entries| grower.grow(seed, entries, &mut buffers))
}
