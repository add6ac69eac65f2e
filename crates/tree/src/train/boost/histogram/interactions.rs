//! Which features a node may split on: those that share a group with all the splits above it, and of
//! those, the ones that it draws. kernels/boost/search.cuh and select.cuh decide the same.

use super::split::{GrowingNode, NONE, Rules};
use crate::numeric::random::{Draws, Key};

pub(super) struct Interactions {
    /// Feature `f` is in `groups[starts[f]..starts[f + 1]]`, which rise. Empty for no constraints.
    pub starts: Vec<u32>,
    pub groups: Vec<u32>,
    features: u32,
}

impl Interactions {
    pub fn new(given: &[Vec<u32>], features: usize) -> Self {
        let mut lists = vec![Vec::new(); if given.is_empty() { 0 } else { features }];
        for (group, members) in (0..).zip(given) {
            members.iter().for_each(|&feature| lists[feature as usize].push(group));
        }
        let (mut starts, mut groups) = (Vec::from_iter(lists.first().map(|_| 0)), Vec::new());
        for list in lists {
            groups.extend(if list.is_empty() { vec![given.len() as u32] } else { list });
            starts.push(groups.len() as u32);
        }
        Self { starts, groups, features: features as u32 }
    }

    fn groups_of(&self, feature: u32) -> &[u32] {
        let [start, end] = [0, 1].map(|next| self.starts[feature as usize + next] as usize);
        &self.groups[start..end]
    }

    /// Whether `node` may use each feature.
    pub fn usable(&self, nodes: &[GrowingNode], node: &GrowingNode, rules: &Rules) -> Vec<bool> {
        let mut usable = vec![true; self.features as usize];
        if !self.starts.is_empty() && node.parent != NONE {
            let mut above = &nodes[node.parent as usize];
            let mut shared = self.groups_of(above.split.feature).to_vec();
            while let Some(next) = nodes.get(above.parent as usize) {
                shared.retain(|group| {
                    self.groups_of(next.split.feature).binary_search(group).is_ok()
                });
                above = next;
            }
            for (feature, is_usable) in (0..).zip(&mut usable) {
                let mut own = self.groups_of(feature).iter();
                *is_usable = own.any(|group| shared.binary_search(group).is_ok());
            }
        }
        if rules.feature_share < 1.0 {
            let allowed = usable.iter().filter(|&&is_usable| is_usable).count();
            let mut wanted = (rules.feature_share * allowed as f64).ceil() as usize;
            let draws = Draws::new(Key(node.key), self.features, 1);
            for feature in (0..self.features).map(|draw| draws.feature(draw) as usize) {
                usable[feature] &= wanted > 0;
                wanted -= usize::from(usable[feature]);
            }
        }
        usable
    }
}
