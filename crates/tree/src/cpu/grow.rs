//! The order in which one tree's nodes are split.

use super::open::Open;
use super::split::{Grower, Outcome, Room, Split};
use super::tallies::Tally;
use crate::error::Result;
use crate::finish::{Frontier, Skeleton};
use crate::model::Node;
use crate::sample::Entry;

/// Rows from which a subtree is worth handing to a spare thread.
const SHARED_SUBTREE: usize = 256;
/// The most times that subtrees are shared within shared subtrees; each takes stack.
const MAX_NESTING: u32 = 24;

impl Grower<'_> {
    pub fn grow<T: Tally>(
        &self,
        seed: u64,
        mut entries: Vec<Entry>,
        room: &mut Room<T>,
    ) -> Result<Skeleton> {
        let root = Open::root(seed, &mut entries, self.job);
        let nodes = match self.job.params.max_leaf_nodes {
            Some(max_leaves) => self.best_first::<T>(root, room, max_leaves)?,
            None => self.depth_first::<T>(root, room, 0)?,
        };
        Ok(Skeleton { nodes, entries, gains: Vec::new() })
    }

    fn depth_first<T: Tally>(
        &self,
        root: Open,
        room: &mut Room<T>,
        nesting: u32,
    ) -> Result<Vec<Node>> {
        let mut nodes = vec![Node::default()];
        let mut stack = vec![(0, root)];
        while let Some((place, open)) = stack.pop() {
            let Split { node, children: [left, right], .. } = match self.split(open, room)? {
                Outcome::Split(split) => split,
                Outcome::Leaf(leaf) => {
                    nodes[place] = leaf;
                    continue;
                }
            };
            let link = nodes.len();
            nodes[place] = Node { link: link as u32, ..node };
            nodes.extend([Node::default(); 2]);
            let both_are_large = left.entries.len().min(right.entries.len()) >= SHARED_SUBTREE;
            if both_are_large && nesting < MAX_NESTING && (self.threads_are_spare)() {
                let (left, right) = rayon::join(
                    || self.depth_first::<T>(left, room, nesting + 1),
                    || self.depth_first::<T>(right, &mut Room::default(), nesting + 1),
                );
                graft(&mut nodes, link, &left?);
                graft(&mut nodes, link + 1, &right?);
            } else if left.entries.len() <= right.entries.len() {
                // The smaller child goes first, so that few nodes wait and hold cells.
                stack.push((link + 1, right));
                stack.push((link, left));
            } else {
                stack.push((link, left));
                stack.push((link + 1, right));
            }
        }
        Ok(nodes)
    }

    fn best_first<T: Tally>(
        &self,
        root: Open,
        room: &mut Room<T>,
        max_leaves: usize,
    ) -> Result<Vec<Node>> {
        let (mut nodes, mut frontier) = (Vec::new(), Frontier::new(max_leaves));
        let mut newest = vec![root];
        loop {
            for mut open in newest.drain(..) {
                nodes.push(open.pending());
                if frontier.is_open()
                    && let Outcome::Split(split) = self.split(open, room)?
                {
                    frontier.push(nodes.len() - 1, split.gain, split);
                }
            }
            let Some((place, split)) = frontier.pop() else { return Ok(nodes) };
            nodes[place] = Node { link: nodes.len() as u32, ..split.node };
            newest.extend(split.children);
        }
    }
}

/// Puts the root of `subtree` at `place`, and its other nodes at the end.
fn graft(nodes: &mut Vec<Node>, place: usize, subtree: &[Node]) {
    let shift = nodes.len() as u32 - 1;
    let moved = |node: &Node| {
        if node.is_leaf() { *node } else { Node { link: node.link + shift, ..*node } }
    };
    let mut moved = subtree.iter().map(moved);
    nodes[place] = moved.next().unwrap_or_default();
    nodes.extend(moved);
}
