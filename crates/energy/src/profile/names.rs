//! Numbers the operations and ranges of a run, and limits their count and the length of names.

use serde::{Deserialize, Serialize};
use std::collections::HashMap;

/// A place in one of the lists of [`Names`].
pub(crate) type Index = u16;

pub(super) const MAX_KERNELS: usize = 4000;
pub(super) const MAX_RANGES: usize = 1000;
pub(super) const MAX_DEPTH: usize = 16;
pub(super) const MAX_KERNEL_NAME: usize = 4096;
pub(super) const MAX_RANGE_NAME: usize = 200;
/// How many ranges of one parent may differ only in their numbers, as "step 17" and "step 18" do.
const MAX_NUMBERED: usize = 16;
const OTHER_RANGES: &str = "(other ranges)";

/// Something that a GPU does.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Operation {
    /// A kernel, by its name as CUPTI gives it.
    Kernel(String),
    /// A copy.
    Copy(Direction, Memory),
    /// A memset.
    Memset,
    /// All the kernels that came after the limit on names was reached.
    OtherKernels,
}

/// Which way a copy goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Direction {
    /// From the host to a GPU.
    ToDevice,
    /// From a GPU to the host.
    ToHost,
    /// Within one GPU.
    OnDevice,
    /// From one GPU to another.
    Peer,
    /// Any other way, or an unknown one.
    Other,
}

/// The host memory that a copy touches.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Memory {
    /// Ordinary memory.
    Pageable,
    /// Page-locked memory.
    Pinned,
    /// None, managed memory, or unknown.
    Other,
}

/// An NVTX range in its place in the nesting. A parent comes before its children.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Range {
    pub parent: Option<Index>,
    pub name: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Names {
    pub operations: Vec<Operation>,
    pub ranges: Vec<Range>,
}

impl Names {
    /// A range, then its parent, and so on outwards.
    pub fn lineage(&self, range: Index) -> impl Iterator<Item = Index> {
        std::iter::successors(Some(range), |&range| self.ranges[usize::from(range)].parent)
    }
}

/// Adds to [`Names`], within the limits.
#[derive(Default)]
pub(super) struct Namer {
    pub names: Names,
    operations: HashMap<Operation, Index>,
    ranges: HashMap<Range, Index>,
    numbered: HashMap<Range, usize>,
}

impl Namer {
    pub fn operation(&mut self, operation: &Operation) -> Index {
        if let Some(&index) = self.operations.get(operation) {
            return index;
        }
        let operation = match operation {
            Operation::Kernel(name) if name.len() > MAX_KERNEL_NAME => {
                return self.operation(&Operation::Kernel(cut(name, MAX_KERNEL_NAME)));
            }
            Operation::Kernel(_) if self.operations.len() >= MAX_KERNELS => {
                return self.operation(&Operation::OtherKernels);
            }
            operation => operation.clone(),
        };
        enter(operation, &mut self.names.operations, &mut self.operations)
    }

    /// The range's number, or its parent's if there is no room for it below that.
    pub fn range(&mut self, parent: Option<Index>, name: &str) -> Index {
        let mut range = Range { parent, name: cut(name, MAX_RANGE_NAME) };
        if let Some(&index) = self.ranges.get(&range) {
            return index;
        }
        let family = Range { parent, name: without_numbers(&range.name) };
        let full = self.ranges.len() >= MAX_RANGES;
        if let Some(parent) = parent {
            let pooled = full && self.names.ranges[usize::from(parent)].name == OTHER_RANGES;
            if pooled || self.names.lineage(parent).count() >= MAX_DEPTH {
                return parent;
            }
        }
        if full {
            let known = self.ranges.contains_key(&family);
            range = if known { family } else { Range { parent, name: OTHER_RANGES.into() } };
        } else {
            let members = self.numbered.entry(family.clone()).or_default();
            *members += 1;
            if *members > MAX_NUMBERED {
                range = family;
            }
        }
        enter(range, &mut self.names.ranges, &mut self.ranges)
    }
}

fn enter<T: Clone + Eq + std::hash::Hash>(
    item: T,
    list: &mut Vec<T>,
    places: &mut HashMap<T, Index>,
) -> Index {
    *places.entry(item).or_insert_with_key(|item| {
        list.push(item.clone());
        (list.len() - 1) as Index
    })
}

/// At most `limit` bytes of a name. A hash of the whole keeps long names apart.
fn cut(name: &str, limit: usize) -> String {
    if name.len() <= limit {
        return name.into();
    }
    let end = (0..=limit - 11).rfind(|&end| name.is_char_boundary(end)).unwrap_or(0);
    format!("{}...{}", &name[..end], &blake3::hash(name.as_bytes()).to_hex()[..8])
}

fn without_numbers(name: &str) -> String {
    let mut family = String::with_capacity(name.len());
    for letter in name.chars() {
        if !letter.is_ascii_digit() {
            family.push(letter);
        } else if !family.ends_with('#') {
            family.push('#');
        }
    }
    family
}
