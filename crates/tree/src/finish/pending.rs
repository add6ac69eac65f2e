//! Gives a tree's pending leaves their figures, on several threads.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rayon::prelude::*;

use super::leaf::LeafMaker;
use crate::error::Result;
use crate::job::Job;
use crate::model::{Node, Schema};
use crate::options::Watch;
use crate::sample::{Entry, Weights};

/// The nodes that a thread takes at a time.
const PIECE: usize = 4096;

pub(super) struct Leaves<'a> {
    pub job: &'a Job<'a>,
    pub weights: &'a Weights<'a>,
    pub entries: &'a [Entry],
    pub schema: &'a Schema,
    pub watch: &'a Watch,
}

impl Leaves<'_> {
    /// Replaces each pending node by its leaf, and returns the details that those point into.
    pub fn fill_in(&self, nodes: &mut [Node]) -> Result<Vec<f64>> {
        let total = AtomicUsize::new(0);
        let new_maker = || LeafMaker::new(self.job, self.weights);
        let fill = |maker: &mut LeafMaker, piece: &mut [Node]| {
            let mut details = Vec::new();
            for node in piece.iter_mut().filter(|node| node.is_pending()) {
                self.watch.check()?;
                let range = range_of(node);
                let entries = &self.entries[range.start as usize..range.end as usize];
                *node = maker.figures(entries).to_leaf(self.schema, &mut details)?;
            }
            Node::check_offset(total.fetch_add(details.len(), Relaxed) + details.len())?;
            Ok(details)
        };
        let pieces: Vec<Vec<f64>> =
            nodes.par_chunks_mut(PIECE).map_init(new_maker, fill).collect::<Result<_>>()?;

        // Each piece counted its details from zero.
        let total = total.into_inner();
        let mut details = vec![0.0; total];
        let (mut rest, mut start) = (&mut details[..], 0);
        let mut moves = Vec::new();
        for (nodes, own) in nodes.chunks_mut(PIECE).zip(pieces) {
            let (room, after) = rest.split_at_mut(own.len());
            moves.push((nodes, own, room, start as u32));
            (start, rest) = (total - after.len(), after);
        }
        moves.into_par_iter().for_each(|(nodes, own, room, start)| {
            room.copy_from_slice(&own);
            let detailed =
                nodes.iter_mut().filter(|node| node.is_leaf() && node.details().is_some());
            detailed.for_each(|leaf| leaf.link += start);
        });
        Ok(details)
    }
}

pub(super) fn range_of(pending: &Node) -> Range<u32> {
    pending.value as u32..pending.value as u32 + pending.rows()
}
