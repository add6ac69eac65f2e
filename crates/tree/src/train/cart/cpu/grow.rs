//! The order in which one tree's nodes are split.

use std::sync::{Mutex, PoisonError};

use super::grower::Grower;
use super::open::Open;
use super::split::{NodeBuffers, Outcome, Split};
use super::tallies::Tally;
use crate::data::entry::Entry;
use crate::error::Result;
use crate::model::Node;
use crate::runtime::pages::reserve;
use crate::train::cart::finish::{Frontier, Skeleton};

/// Rows from which a subtree is worth handing to another thread.
const SHARED_SUBTREE: usize = 128;

/// The subtrees of a tree that threads have grown. Each is listed after the one that holds its root.
type Subtrees = Mutex<Vec<Subtree>>;

struct Subtree {
    /// The subtree that holds its root, and the place there.
    root: [usize; 2],
    nodes: Result<Vec<Node>>,
}

impl Grower<'_> {
    pub fn grow<T: Tally>(
        &self,
        seed: u64,
        mut entries: Vec<Entry>,
        buffers: &mut NodeBuffers<T>,
    ) -> Result<Skeleton> {
        let root = Open::root(seed, &mut entries, self.job);
        let nodes = match self.job.params.max_leaf_nodes {
            Some(max_leaves) => self.best_first::<T>(root, buffers, max_leaves)?,
            None => {
                let subtrees = Subtrees::default();
                rayon::in_place_scope(|scope| {
                    let _task = self.threads.start();
                    self.grow_subtree(root, [0, 0], buffers, (scope, &subtrees));
                });
                joined(
                    subtrees.into_inner().unwrap_or_else(PoisonError::into_inner),
                    &mut buffers.nodes,
                )?
            }
        };
        Ok(Skeleton { nodes, entries, ..Skeleton::default() })
    }

    fn grow_subtree<'s, T: Tally>(
        &'s self,
        open: Open<'s>,
        root: [usize; 2],
        buffers: &mut NodeBuffers<T>,
        (scope, subtrees): (&rayon::Scope<'s>, &'s Subtrees),
    ) {
        let lock = || subtrees.lock().unwrap_or_else(PoisonError::into_inner);
        let subtree = {
            let mut subtrees = lock();
            subtrees.push(Subtree { root, nodes: Ok(Vec::new()) });
            subtrees.len() - 1
        };
        let nodes = self.depth_first(open, buffers, |open, place| {
            let task = self.threads.start();
            scope.spawn(move |scope| {
                self.grow_subtree::<T>(
                    open,
                    [subtree, place],
                    &mut NodeBuffers::default(),
                    (scope, subtrees),
                );
                drop(task);
            });
        });
        lock()[subtree].nodes = nodes;
    }

    /// Leaves to `hand_over` the subtrees that other threads should grow, each with its place.
    fn depth_first<'e, T: Tally>(
        &self,
        root: Open<'e>,
        buffers: &mut NodeBuffers<T>,
        hand_over: impl Fn(Open<'e>, usize),
    ) -> Result<Vec<Node>> {
        let mut nodes = std::mem::take(&mut buffers.nodes);
        nodes.clear();
        nodes.push(Node::default());
        let mut stack = vec![(0, root)];
        while let Some((place, open)) = stack.pop() {
            let Split { node, children: [larger, smaller], .. } = match self.split(open, buffers)? {
                Outcome::Split(split) => split,
                Outcome::Leaf(leaf) => {
                    nodes[place] = leaf;
                    continue;
                }
            };
            let link = nodes.len();
            nodes[place] = Node { link: link as u32, ..node };
            nodes.extend([Node::default(); 2]);
            // The smaller child goes first, so that few nodes wait and hold cells.
            stack.push((link + usize::from(larger.is_right), larger));
            let place = link + usize::from(smaller.is_right);
            if smaller.entries.len() >= SHARED_SUBTREE && self.threads.wants_subtree() {
                hand_over(smaller, place);
            } else {
                stack.push((place, smaller));
            }
        }
        Ok(nodes)
    }

    fn best_first<T: Tally>(
        &self,
        root: Open,
        buffers: &mut NodeBuffers<T>,
        max_leaves: usize,
    ) -> Result<Vec<Node>> {
        let (mut nodes, mut frontier) = (Vec::new(), Frontier::new(max_leaves));
        let (mut newest, _task) = (vec![root], self.threads.start());
        loop {
            for mut open in newest.drain(..) {
                nodes.push(open.pending());
                if frontier.is_open()
                    && let Outcome::Split(mut split) = self.split(open, buffers)?
                {
                    split.children.iter_mut().for_each(|child| self.set_aside(child, buffers));
                    frontier.push(nodes.len() - 1, split.gain, split);
                }
            }
            let Some((place, split)) = frontier.pop() else { return Ok(nodes) };
            nodes[place] = Node { link: nodes.len() as u32, ..split.node };
            newest.extend(split.children);
            if newest[0].is_right {
                newest.reverse();
            }
        }
    }
}

/// Puts each subtree's root in its place, and its other nodes at the end. The first subtree's memory is
/// left in `spare`, for the next tree to grow in.
fn joined(subtrees: Vec<Subtree>, spare: &mut Vec<Node>) -> Result<Vec<Node>> {
    let all: usize =
        subtrees.iter().flat_map(|subtree| &subtree.nodes).map(|nodes| nodes.len() - 1).sum();
    let (mut nodes, mut shifts) = (Vec::new(), Vec::new());
    reserve(&mut nodes, all + 1);
    nodes.push(Node::default());
    for Subtree { root: [parent, place], nodes: subtree } in subtrees {
        let (subtree, shift) = (subtree?, nodes.len() as u32 - 1);
        let moved = |node: &Node| Node {
            link: node.link + if node.is_leaf() { 0 } else { shift },
            ..*node
        };
        shifts.push(shift as usize);
        nodes[shifts[parent] + place] = moved(&subtree[0]);
        nodes.extend(subtree[1..].iter().map(moved));
        if shifts.len() == 1 {
            *spare = subtree;
        }
    }
    Ok(nodes)
}
