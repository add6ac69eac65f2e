//! Histograms: each thread counts a chunk, and their counts are added.

use super::parallel::{chunk_len, fill, map_chunks};
use crate::array::{Items, zeros};
use crate::dtype::with_type;
use crate::{Dtype, Element, Result};

pub(super) fn histogram(items: &Items, edges: &[f64]) -> Result<Items> {
    let bins = edges.len() - 1;
    let size = chunk_len(items.len).max(bins);
    let parts = with_type!(items.dtype, T => {
        map_chunks(items.slice::<T>(), size, |_, chunk| count(chunk, edges))
    });
    let parts = parts.into_iter().collect::<Result<Vec<_>>>()?;
    let mut counts = Items::on_host(Dtype::I64, bins)?;
    fill(counts.slice_mut(), |bin| parts.iter().map(|part| part[bin]).sum::<u64>());
    Ok(counts)
}

fn count<T: Element>(items: &[T], edges: &[f64]) -> Result<Vec<u64>> {
    let (last, low, high) = (edges.len() - 2, edges[0], edges[edges.len() - 1]);
    let scale = (last + 1) as f64 / (high - low);
    let mut counts = zeros::<u64>(last + 1)?;
    for x in items.iter().map(|item| item.to_f64()).filter(|x| (low..=high).contains(x)) {
        let guess = (((x - low) * scale) as usize).min(last);
        let is_right = edges[guess] <= x && x < edges[guess + 1];
        let search = || edges[1..=last].partition_point(|&edge| edge <= x);
        counts[if is_right { guess } else { search() }] += 1;
    }
    Ok(counts)
}
