//! Counts the other processes that use a card.
//!
//! In a container, NVML's process ids may differ from ours, so only their number is used:
//! others = processes on the card - processes in our tree that have loaded CUDA.
//! That can miss another user, but does not count the measured program as one.

use std::collections::{HashMap, HashSet};
use std::fs;

/// The processes whose work is measured.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ProcessTree {
    /// This process and its descendants.
    Whole,
    /// Only the descendants. A launcher loads CUDA's library, but is never on a card.
    Descendants,
}

pub(super) struct Users {
    tree: ProcessTree,
    /// The members of the tree that have loaded CUDA. They stay so if their parent exits.
    ours: HashSet<u32>,
    /// The others at the last look.
    last: u32,
    /// Whether the last look came before the work.
    is_new: bool,
    most: u32,
}

impl Users {
    /// `on_card` is the number of processes on the card before the measured work has begun.
    pub fn before_the_work(tree: ProcessTree, on_card: u32) -> Self {
        let mut users = Self { tree, ours: HashSet::new(), last: 0, is_new: true, most: 0 };
        users.last = users.others(on_card);
        users
    }

    /// The most others at once. After short work, it takes a second look to be sure of them.
    pub fn most(mut self, on_card: impl FnOnce() -> u32) -> u32 {
        if self.is_new && self.last > 0 {
            self.look(on_card());
        }
        self.most
    }

    pub fn look(&mut self, on_card: u32) {
        let others = self.others(on_card);
        // One look alone may catch a process of ours, or an earlier program, on its way out.
        self.most = self.most.max(others.min(self.last));
        // If none of the tree uses CUDA, a daemon may have started the program, as under srun.
        self.last = if self.ours.is_empty() { 0 } else { others };
        self.is_new = false;
    }

    fn others(&mut self, on_card: u32) -> u32 {
        self.ours.retain(|pid| fs::exists(format!("/proc/{pid}")).unwrap_or(false));
        if on_card as usize > self.ours.len() + self.most as usize {
            let Some(mut tree) = tree() else { return 0 };
            if self.tree == ProcessTree::Descendants {
                tree.remove(&std::process::id());
            }
            let new: Vec<_> = tree.difference(&self.ours).copied().filter(may_use_cuda).collect();
            self.ours.extend(new);
        }
        on_card.saturating_sub(self.ours.len() as u32)
    }
}

fn tree() -> Option<HashSet<u32>> {
    let mut children = HashMap::<u32, Vec<u32>>::new();
    for entry in fs::read_dir("/proc").ok()?.flatten() {
        let pid = entry.file_name().to_string_lossy().parse().ok();
        if let Some((pid, parent)) = pid.and_then(|pid| Some((pid, parent(pid)?))) {
            children.entry(parent).or_default().push(pid);
        }
    }
    let (mut tree, mut waiting) = (HashSet::new(), vec![std::process::id()]);
    while let Some(pid) = waiting.pop() {
        tree.insert(pid);
        waiting.extend(children.remove(&pid).unwrap_or_default());
    }
    Some(tree)
}

fn parent(pid: u32) -> Option<u32> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    // The name, in brackets, may hold anything. After it come the state and the parent.
    String::from_utf8_lossy(&stat).rsplit_once(')')?.1.split_whitespace().nth(1)?.parse().ok()
}

fn may_use_cuda(pid: &u32) -> bool {
    let maps = fs::read(format!("/proc/{pid}/maps")).ok();
    maps.is_none_or(|maps| String::from_utf8_lossy(&maps).contains("/libcuda.so"))
}
