//! The operations on a GPU, which queue the kernels in `kernels/`.

mod comparison;
mod items;
mod launch;
mod lsd;
mod numbers;
mod radix;
mod select;
mod sort;

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use woodlot_gpu::{Gpu, Program, Range, Stream};

pub(crate) use self::launch::Cuda;
use self::radix::RadixTypes;
use crate::array::Items;
use crate::engine::{Engine, Payload, Segments, Sort};
use crate::{Algorithm, Dtype, Result, View};

/// The stream of the operations that are given none. Making one costs more than a small operation.
pub(crate) fn default_stream(gpu: &'static Gpu) -> Result<Stream> {
    static STREAMS: Mutex<BTreeMap<usize, Stream>> = Mutex::new(BTreeMap::new());
    let mut streams = STREAMS.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(stream) = streams.get(&gpu.ordinal()) {
        return Ok(stream.clone());
    }
    Ok(streams.entry(gpu.ordinal()).or_insert(gpu.stream()?).clone())
}

/// Programs that between them take every branch that the compiler chooses.
pub fn programs() -> Vec<Program> {
    use Dtype::{F32, F64, I8, I16, U8, U32, U64};
    let types = |key, value| RadixTypes { key, value, shared_bytes: 200 << 10 };
    vec![
        items::program(U8),
        items::program(F64),
        numbers::program(I8),
        numbers::program(F32),
        sort::program::<u32>(types(U32, None)),
        sort::program::<u32>(types(F64, Some(U32))),
        sort::program::<u64>(types(I16, Some(U64))),
        lsd::program(types(U32, Some(U32))),
        lsd::program(types(F64, Some(U32))),
        comparison::bitonic(F32, Some(U32)),
        comparison::quick(U8, None),
        comparison::quick(F64, Some(U64)),
    ]
}

impl Engine for Cuda<'_> {
    fn pack(&self, view: &View) -> Result<Items> {
        items::pack(*self, view)
    }

    fn sort(&self, job: Sort) -> Result<Vec<Items>> {
        let _range = Range::new(c"woodlot: sort");
        let longest = if let Segments::Rows(row) = job.segments { row } else { job.keys.len };
        match job.algorithm {
            // Every algorithm finishes short rows with the same network.
            Algorithm::Quick | Algorithm::Bitonic if longest > sort::SHORT => {
                comparison::sort(*self, job, longest)
            }
            _ => sort::sort(*self, job, longest),
        }
    }

    fn topk(&self, items: &Items, k: usize) -> Result<[Items; 2]> {
        let [keys, indices] = select::candidates(*self, items, k)?;
        let sorted = self.sort(Sort {
            segments: Segments::Rows(keys.len),
            keys,
            payload: Payload::Values(indices),
            descending: true,
            algorithm: Algorithm::Radix,
            recursion: None,
        })?;
        Ok([self.pack(&sorted[0].view(&[k]))?, self.pack(&sorted[1].view(&[k]))?])
    }

    fn compress(&self, mask: &Items, items: &Items) -> Result<Items> {
        select::compress(*self, mask, items)
    }

    fn sum(&self, items: &Items) -> Result<Items> {
        numbers::sum(*self, items)
    }

    fn cumsum(&self, items: &Items) -> Result<Items> {
        numbers::cumsum(*self, items)
    }

    fn extreme(&self, items: &Items, greatest: bool) -> Result<[Items; 2]> {
        items::extreme(*self, items, greatest)
    }

    fn histogram(&self, items: &Items, edges: &[f64]) -> Result<Items> {
        numbers::histogram(*self, items, edges)
    }
}
