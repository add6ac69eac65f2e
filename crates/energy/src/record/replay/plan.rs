//! Chooses the kernels to replay, from the launches that a process has made so far.
//!
//! The fit needs the whole run, so the groups are not known yet. But a kernel is in one if it takes
//! turns with others faster than the sensor can follow, and that shows in the launches.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use crate::readings::{MILLISECOND, Span, Time};

/// A kernel is chosen once it has been launched over this long, which no warm-up is.
const WATCHED: Time = 1000 * MILLISECOND;
const MIN_CALLS: u64 = 3;
/// The plan is made again this often.
const PERIOD: Time = 500 * MILLISECOND;
/// A kernel that runs this long at a stretch gets its own row without replay.
const RESOLVED: Time = 200 * MILLISECOND;
/// Launches of one size are chosen if they took this part of their GPU's busy time, and more than
/// the second part of their kernel's.
const MIN_PARTS: [f64; 2] = [0.003, 0.1];
const MAX_KEYS: usize = 1 << 16;

/// The launches of one kernel with about the same number of blocks, by the process's own numbers.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    pub gpu: u32,
    pub kernel: u32,
    pub size: u32,
}

#[derive(Clone, Copy, Default)]
pub struct Launches {
    pub calls: u64,
    pub nanoseconds: u64,
    /// How many of them a graph made.
    pub in_graphs: u64,
    /// How many came after another kernel.
    turns: u64,
    first: Time,
    last: Time,
    is_chosen: bool,
}

#[derive(Default)]
pub struct Plan {
    launches: HashMap<Key, Launches>,
    /// Each GPU's last kernel.
    last: BTreeMap<u32, u32>,
    made: Time,
}

impl Plan {
    pub fn add(&mut self, key: Key, span: Span, in_graph: bool) {
        let is_turn = self.last.insert(key.gpu, key.kernel) != Some(key.kernel);
        if self.launches.len() == MAX_KEYS && !self.launches.contains_key(&key) {
            return;
        }
        let own = self
            .launches
            .entry(key)
            .or_insert(Launches { first: span.start, ..Launches::default() });
        own.calls += 1;
        own.nanoseconds = own.nanoseconds.saturating_add(span.end.saturating_sub(span.start));
        own.in_graphs += u64::from(in_graph);
        own.turns += u64::from(is_turn);
        own.last = own.last.max(span.end);
    }

    pub fn launches(&self, key: Key) -> Launches {
        self.launches.get(&key).copied().unwrap_or_default()
    }

    /// What has become worth replaying by `now`, longest first.
    pub fn choose(&mut self, now: Time) -> Vec<Key> {
        if now < self.made.saturating_add(PERIOD) {
            return Vec::new();
        }
        let since = std::mem::replace(&mut self.made, now);
        let (mut gpus, mut kernels) = (HashMap::<_, f64>::new(), HashMap::<_, (f64, f64)>::new());
        for (key, own) in &self.launches {
            *gpus.entry(key.gpu).or_default() += own.nanoseconds as f64;
            let (time, turns) = kernels.entry((key.gpu, key.kernel)).or_default();
            (*time, *turns) = (*time + own.nanoseconds as f64, *turns + own.turns as f64);
        }
        let mut chosen = Vec::new();
        for (key, own) in self.launches.iter_mut().filter(|(_, own)| !own.is_chosen) {
            let (time, (whole, turns)) = (own.nanoseconds as f64, kernels[&(key.gpu, key.kernel)]);
            let is_steady =
                own.calls >= MIN_CALLS && own.last >= since.max(own.first.saturating_add(WATCHED));
            let is_large = time >= MIN_PARTS[0] * gpus[&key.gpu] && time > MIN_PARTS[1] * whole;
            let takes_turns = turns >= MIN_CALLS as f64 && whole < RESOLVED as f64 * turns;
            own.is_chosen = is_steady && is_large && takes_turns;
            chosen.extend(own.is_chosen.then_some((Reverse(own.nanoseconds), *key)));
        }
        chosen.sort();
        chosen.into_iter().map(|(_, key)| key).collect()
    }
}
