//! The largest items, and those under a mask.

use super::parallel::{chunk_len, fill, for_each_part, map_chunks, split};
use crate::array::Items;
use crate::dtype::Bits;
use crate::order::Order;
use crate::{Dtype, Result};

pub(super) fn topk<K: Bits>(items: &Items, k: usize) -> Result<[Items; 2]> {
    let (order, keys) = (Order::new(items.dtype, true), items.slice::<K>());
    // A thread gathers what beats its k-th best so far, and thins that out whenever it doubles.
    let parts = map_chunks(keys, chunk_len(keys.len()), |start, chunk| {
        let (mut best, mut threshold) = (Vec::new(), None);
        for (key, at) in chunk.iter().zip(start..) {
            let code = order.encode_tied(key.to_u64());
            if threshold.is_none_or(|threshold| code < threshold) {
                best.push((code, at));
                if best.len() == 2 * k {
                    threshold = Some(best.select_nth_unstable(k - 1).1.0);
                    best.truncate(k);
                }
            }
        }
        best
    });
    let mut best = parts.concat();
    best.select_nth_unstable(k - 1);
    best[..k].sort_unstable();

    let (mut values, mut indices) =
        (Items::on_host(items.dtype, k)?, Items::on_host(Dtype::I64, k)?);
    fill(values.slice_mut(), |at| keys[best[at].1]);
    fill(indices.slice_mut(), |at| best[at].1 as u64);
    Ok([values, indices])
}

pub(super) fn compress<T: Bits>(mask: &[u8], items: &Items) -> Result<Items> {
    let size = chunk_len(mask.len());
    let counts = map_chunks(mask, size, |_, chunk| chunk.iter().filter(|&&byte| byte != 0).count());
    let mut kept = Items::on_host(items.dtype, counts.iter().sum())?;
    let items = items.slice::<T>();
    for_each_part(&mut split(kept.slice_mut::<T>(), counts.into_iter()), &|number, kept| {
        let (mask, items) = (&mask[number * size..], &items[number * size..]);
        // Writing every item, and moving on only past a kept one, needs no branch on the mask.
        let mut next = 0;
        for (&byte, &item) in mask.iter().zip(items) {
            let Some(place) = kept.get_mut(next) else { break };
            *place = item;
            next += usize::from(byte != 0);
        }
    });
    Ok(kept)
}
