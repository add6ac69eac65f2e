//! Gives a tree's pending leaves their statistics, on several threads.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use woodlot_memory::{map_each, map_with};

use super::leaf::{LeafMaker, PIECE_ROWS};
use super::skeleton::range_of;
use crate::data::entry::Entry;
use crate::error::Result;
use crate::model::{Node, Schema};
use crate::runtime::control::Control;
use crate::train::cart::job::Job;
use crate::train::cart::sample::Weights;

/// The most nodes that a thread takes at a time.
const PIECE_NODES: usize = 4096;

pub(super) struct Leaves<'a> {
    pub job: &'a Job<'a>,
    pub weights: &'a Weights<'a>,
    /// None if the leaves are tallied.
    pub entries: &'a [Entry],
    pub schema: &'a Schema,
    pub control: &'a Control,
}

impl Leaves<'_> {
    /// Replaces each pending node by its leaf, and returns the details that those point into.
    pub fn fill_in(&self, nodes: &mut [Node]) -> Result<Vec<f64>> {
        let total = AtomicUsize::new(0);
        let size = (PIECE_ROWS * nodes.len() / self.entries.len().max(1)).clamp(1, PIECE_NODES);
        let fill = |maker: &mut Option<_>, piece: &mut [Node]| {
            let maker = maker.get_or_insert_with(|| LeafMaker::new(self.job, self.weights));
            let mut details = Vec::new();
            for node in piece.iter_mut().filter(|node| node.is_pending()) {
                self.control.check()?;
                let stats = if self.entries.is_empty() {
                    maker.stats_of_tally(node.value.to_bits(), node.rows())
                } else {
                    let range = range_of(node);
                    maker.stats(&self.entries[range.start as usize..range.end as usize])
                };
                *node = stats.to_leaf(self.schema, &mut details)?;
            }
            Node::check_offset(total.fetch_add(details.len(), Relaxed) + details.len())?;
            Ok(details)
        };
        let pieces: Vec<Vec<f64>> =
            map_with(nodes.chunks_mut(size), fill).into_iter().collect::<Result<_>>()?;

        // Each piece counted its details from zero.
        let total = total.into_inner();
        let mut details = vec![0.0; total];
        let (mut rest, mut start) = (&mut details[..], 0);
        let mut moves = Vec::new();
        for (nodes, own) in nodes.chunks_mut(size).zip(pieces) {
            let (room, after) = rest.split_at_mut(own.len());
            moves.push((nodes, own, room, start as u32));
            (start, rest) = (total - after.len(), after);
        }
        map_each(moves, |(nodes, own, room, start)| {
            room.copy_from_slice(&own);
            let detailed =
                nodes.iter_mut().filter(|node| node.is_leaf() && node.details().is_some());
            detailed.for_each(|leaf| leaf.link += start);
        });
        Ok(details)
    }
}
