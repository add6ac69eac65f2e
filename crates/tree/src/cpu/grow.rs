//! The order in which one tree's nodes are split.

use std::sync::{Mutex, PoisonError};

use super::arena::reserve;
use super::open::Open;
use super::split::{Grower, Outcome, Room, Split};
use super::tallies::Tally;
use crate::error::Result;
use crate::finish::{Frontier, Skeleton};
use crate::model::Node;
use crate::sample::Entry;

/// Rows from which a subtree is worth handing to another thread.
const SHARED_SUBTREE: usize = 128;

/// The parts of a tree that threads have grown. Each is listed after the one that holds its root.
type Parts = Mutex<Vec<Part>>;

struct Part {
    /// The part that holds its root, and the place there.
    root: [usize; 2],
    nodes: Result<Vec<Node>>,
}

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
            None => {
                let parts = Parts::default();
                rayon::in_place_scope(|scope| {
                    let _shift = self.crew.start();
                    self.grow_part(root, [0, 0], room, (scope, &parts));
                });
                joined(parts.into_inner().unwrap_or_else(PoisonError::into_inner), &mut room.nodes)?
            }
        };
        Ok(Skeleton { nodes, entries, gains: Vec::new() })
    }

    fn grow_part<'s, T: Tally>(
        &'s self,
        open: Open<'s>,
        root: [usize; 2],
        room: &mut Room<T>,
        (scope, parts): (&rayon::Scope<'s>, &'s Parts),
    ) {
        let lock = || parts.lock().unwrap_or_else(PoisonError::into_inner);
        let part = {
            let mut parts = lock();
            parts.push(Part { root, nodes: Ok(Vec::new()) });
            parts.len() - 1
        };
        let nodes = self.depth_first(open, room, |open, place| {
            let shift = self.crew.start();
            scope.spawn(move |scope| {
                self.grow_part::<T>(open, [part, place], &mut Room::default(), (scope, parts));
                drop(shift);
            });
        });
        lock()[part].nodes = nodes;
    }

    /// Leaves to `hand_over` the subtrees that other threads should grow, each with its place.
    fn depth_first<'e, T: Tally>(
        &self,
        root: Open<'e>,
        room: &mut Room<T>,
        hand_over: impl Fn(Open<'e>, usize),
    ) -> Result<Vec<Node>> {
        let mut nodes = std::mem::take(&mut room.nodes);
        nodes.clear();
        nodes.push(Node::default());
        let mut stack = vec![(0, root)];
        while let Some((place, open)) = stack.pop() {
            let Split { node, children: [larger, smaller], .. } = match self.split(open, room)? {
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
            if smaller.entries.len() >= SHARED_SUBTREE && self.crew.wants_subtree() {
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
        room: &mut Room<T>,
        max_leaves: usize,
    ) -> Result<Vec<Node>> {
        let (mut nodes, mut frontier) = (Vec::new(), Frontier::new(max_leaves));
        let (mut newest, _shift) = (vec![root], self.crew.start());
        loop {
            for mut open in newest.drain(..) {
                nodes.push(open.pending());
                if frontier.is_open()
                    && let Outcome::Split(mut split) = self.split(open, room)?
                {
                    split.children.iter_mut().for_each(|child| self.set_aside(child, room));
                    frontier.push(nodes.len() - 1, split.gain, split);
                }
            }
            let Some((place, split)) = frontier.pop() else { return Ok(nodes) };
            nodes[place] = Node { link: nodes.len() as u32, ..split.node };
            newest.extend(split.children);
            newest.sort_by_key(|open| open.is_right);
        }
    }
}

/// Puts each part's root in its place, and its other nodes at the end. The first part's memory is
/// left in `spare`, for the next tree to grow in.
fn joined(parts: Vec<Part>, spare: &mut Vec<Node>) -> Result<Vec<Node>> {
    let all: usize = parts.iter().flat_map(|part| &part.nodes).map(|nodes| nodes.len() - 1).sum();
    let (mut nodes, mut shifts) = (Vec::new(), Vec::new());
    reserve(&mut nodes, all + 1);
    nodes.push(Node::default());
    for Part { root: [parent, place], nodes: part } in parts {
        let (part, shift) = (part?, nodes.len() as u32 - 1);
        let moved = |node: &Node| Node {
            link: node.link + if node.is_leaf() { 0 } else { shift },
            ..*node
        };
        shifts.push(shift as usize);
        nodes[shifts[parent] + place] = moved(&part[0]);
        nodes.extend(part[1..].iter().map(moved));
        if shifts.len() == 1 {
            *spare = part;
        }
    }
    Ok(nodes)
}
