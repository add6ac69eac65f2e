//! The array operations under test, each with a check that shares no code with it.

use std::cell::OnceCell;

use woodlot_array::{self as array, Algorithm, Array, Bins, Options, Result, View};

use super::keys::Key;

const SEGMENT: usize = 1024;
const TOP: usize = 1000;
const BINS: usize = 256;

#[derive(Clone, Copy, PartialEq)]
pub enum Job {
    Sort(Algorithm),
    Argsort,
    SortByKey,
    SegmentedSort,
    Topk,
    Sum,
    Min,
    Max,
    Argmin,
    Argmax,
    Cumsum,
    Compress,
    Histogram,
}

pub const SORTS: [(&str, Job); 3] = [
    ("radix", Job::Sort(Algorithm::Radix)),
    ("quick", Job::Sort(Algorithm::Quick)),
    ("bitonic", Job::Sort(Algorithm::Bitonic)),
];

pub const OPERATIONS: [(&str, Job); 13] = [
    ("sort", Job::Sort(Algorithm::Auto)),
    ("argsort", Job::Argsort),
    ("sort_by_key", Job::SortByKey),
    ("segmented_sort", Job::SegmentedSort),
    ("topk", Job::Topk),
    ("sum", Job::Sum),
    ("min", Job::Min),
    ("max", Job::Max),
    ("argmin", Job::Argmin),
    ("argmax", Job::Argmax),
    ("cumsum", Job::Cumsum),
    ("compress", Job::Compress),
    ("histogram", Job::Histogram),
];

/// The input of every job at one size, of at most 2^32 keys.
pub struct Data<K> {
    keys: Vec<K>,
    places: OnceCell<Vec<u32>>,
    offsets: OnceCell<Vec<u64>>,
    mask: OnceCell<Vec<u8>>,
    sorted: OnceCell<Vec<K>>,
}

impl<K: Key> Data<K> {
    pub fn new(len: usize) -> Result<Self> {
        let mut keys = Vec::new();
        keys.try_reserve_exact(len).map_err(|_| array::Error::OutOfMemory(len * size_of::<K>()))?;
        keys.extend((0..len).map(K::at));
        let (places, offsets, mask, sorted) = Default::default();
        Ok(Self { keys, places, offsets, mask, sorted })
    }

    /// The keys, and then the job's other array if it has one.
    pub fn inputs(&self, job: Job) -> Vec<View<'_>> {
        let (keys, len) = (&self.keys, self.keys.len());
        let places = || (0..len).map(|place| place as u32).collect();
        let offsets = || (0..len).step_by(SEGMENT).chain([len]).map(|at| at as u64).collect();
        let mask = || keys.iter().map(|&key| u8::from(is_kept(key))).collect();
        let other = match job {
            Job::SortByKey => Some(View::new(self.places.get_or_init(places))),
            Job::SegmentedSort => Some(View::new(self.offsets.get_or_init(offsets))),
            Job::Compress => Some(View::new(self.mask.get_or_init(mask))),
            _ => None,
        };
        [View::new(keys)].into_iter().chain(other).collect()
    }

    pub fn run(&self, job: Job, inputs: &[View], mut options: Options) -> Result<Vec<Array>> {
        if let Job::Sort(algorithm) = job {
            options.algorithm = algorithm;
        }
        let (keys, options) = (&inputs[0], &options);
        let (one, two) = (|only| vec![only], |(first, second)| vec![first, second]);
        match job {
            Job::Sort(_) => array::sort(keys, -1, options).map(one),
            Job::Argsort => array::argsort(keys, -1, options).map(one),
            Job::SortByKey => array::sort_by_key(keys, &inputs[1], -1, options).map(two),
            Job::SegmentedSort => array::segmented_sort(keys, &inputs[1], options).map(one),
            Job::Topk => array::topk(keys, self.top(), options).map(two),
            Job::Sum => array::sum(keys, options).map(one),
            Job::Min => array::min(keys, options).map(one),
            Job::Max => array::max(keys, options).map(one),
            Job::Argmin => array::argmin(keys, options).map(one),
            Job::Argmax => array::argmax(keys, options).map(one),
            Job::Cumsum => array::cumsum(keys, options).map(one),
            Job::Compress => array::compress(&inputs[1], keys, options).map(one),
            Job::Histogram => {
                array::histogram(keys, Bins::Between(BINS, 0.0, K::LIMIT), options).map(two)
            }
        }
    }

    pub fn is_right(&self, job: Job, results: &[Array]) -> Result<bool> {
        let (keys, first) = (&self.keys, &results[0]);
        let least = || keys.iter().enumerate().min_by_key(|(_, key)| key.units());
        let greatest = || keys.iter().enumerate().min_by_key(|(_, key)| !key.units());
        let mut sums = keys.iter().scan(0, |sum, key| {
            *sum += u128::from(key.units());
            Some(*sum)
        });
        Ok(match job {
            Job::Sort(_) => first.to_vec::<K>()? == self.sorted(),
            Job::Argsort => {
                let places = first.to_vec::<i64>()?;
                self.lead_to(places.iter().copied(), self.sorted().iter())
            }
            Job::SortByKey => {
                let places = results[1].to_vec::<u32>()?;
                first.to_vec::<K>()? == self.sorted()
                    && self.lead_to(places.iter().map(|&at| at.into()), self.sorted().iter())
            }
            Job::SegmentedSort => first.to_vec::<K>()? == sorted_in_runs(keys, SEGMENT),
            Job::Topk => {
                let largest = self.sorted().iter().rev().take(self.top());
                first.to_vec::<K>()?.iter().eq(largest.clone())
                    && self.lead_to(results[1].to_vec::<i64>()?.into_iter(), largest)
            }
            Job::Sum => K::is_sum(first.to_vec()?[0], sums.last().unwrap_or(0)),
            Job::Min => first.to_vec::<K>()?.first() == least().map(|(_, key)| key),
            Job::Max => first.to_vec::<K>()?.first() == greatest().map(|(_, key)| key),
            Job::Argmin => first.to_vec::<i64>()?.pop() == least().map(|(at, _)| at as i64),
            Job::Argmax => first.to_vec::<i64>()?.pop() == greatest().map(|(at, _)| at as i64),
            Job::Cumsum => {
                let agrees = |&sum| sums.next().is_some_and(|units| K::is_sum(sum, units));
                first.shape() == [keys.len()] && first.to_vec()?.iter().all(agrees)
            }
            Job::Compress => first.to_vec::<K>()?.iter().eq(keys.iter().filter(|&&k| is_kept(k))),
            Job::Histogram => {
                let mut counts = [0; BINS];
                for key in keys {
                    let share = key.units() as f64 / (1u128 << K::UNIT_BITS) as f64;
                    counts[((share * BINS as f64) as usize).min(BINS - 1)] += 1;
                }
                first.to_vec::<i64>()? == counts
            }
        })
    }

    fn top(&self) -> usize {
        TOP.min(self.keys.len().div_ceil(4))
    }

    fn sorted(&self) -> &[K] {
        self.sorted.get_or_init(|| sorted_in_runs(&self.keys, self.keys.len()))
    }

    /// Whether the keys at `places` are those `expected`, with equal ones in their first order.
    fn lead_to<'a>(
        &self,
        places: impl ExactSizeIterator<Item = i64>,
        expected: impl ExactSizeIterator<Item = &'a K>,
    ) -> bool {
        let mut last = None;
        places.len() == expected.len()
            && places.zip(expected).all(|(place, key)| {
                let in_order =
                    last.replace((key, place)).is_none_or(|(k, p)| k != key || p < place);
                in_order && self.keys.get(place as usize) == Some(key)
            })
    }
}

fn is_kept(key: impl Key) -> bool {
    key.units().is_multiple_of(2)
}

fn sorted_in_runs<K: Key>(keys: &[K], run: usize) -> Vec<K> {
    let mut sorted = keys.to_vec();
    for run in sorted.chunks_mut(run) {
        run.sort_unstable_by(|a, b| a.partial_cmp(b).unwrap_or(std::cmp::Ordering::Equal));
    }
    sorted
}
