//! The largest items, and those under a mask.

use super::{Bits, cut, fill, share, spread};
use crate::array::Items;
use crate::order::Order;
use crate::{Dtype, Result};

pub(super) fn topk<K: Bits>(items: &Items, k: usize) -> Result<[Items; 2]> {
    let (order, keys) = (Order::new(items.dtype, true), items.slice::<K>());
    let share = share(keys.len());
    // A thread gathers what beats its k-th best so far, and thins that out whenever it doubles.
    let parts = spread(keys.chunks(share).enumerate(), |(number, part)| {
        let (mut best, mut bar) = (Vec::new(), None);
        for (key, at) in part.iter().zip(number * share..) {
            let code = order.encode_tied(key.to_u64());
            if bar.is_none_or(|bar| code < bar) {
                best.push((code, at));
                if best.len() == 2 * k {
                    bar = Some(best.select_nth_unstable(k - 1).1.0);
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
    fill(indices.slice_mut(), |at| best[at].1 as i64);
    Ok([values, indices])
}

pub(super) fn compress<T: Bits>(mask: &[u8], items: &Items) -> Result<Items> {
    let share = share(mask.len());
    let counts = spread(mask.chunks(share), |part| part.iter().filter(|&&byte| byte != 0).count());
    let mut kept = Items::on_host(items.dtype, counts.iter().sum())?;
    let inputs = mask.chunks(share).zip(items.slice::<T>().chunks(share));
    spread(cut(kept.slice_mut(), counts.into_iter()).zip(inputs), |(kept, (mask, items))| {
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
