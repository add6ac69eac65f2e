//! The least or greatest item.

use super::parallel::{chunk_len, map_chunks};
use crate::array::Items;
use crate::{Element, Result};

/// The first NaN, or else the first least or greatest item, and its index.
pub(super) fn extreme<T: Element + PartialOrd>(items: &[T], greatest: bool) -> Result<[Items; 2]> {
    const BLOCK: usize = 256;
    let is_nan = |item: T| item.partial_cmp(&item).is_none();
    let beats = |item: T, best: T| is_nan(item) | if greatest { item > best } else { item < best };
    let better = |best: usize, at: usize| {
        if !is_nan(items[best]) && beats(items[at], items[best]) { at } else { best }
    };
    let firsts = map_chunks(items, chunk_len(items.len()), |first, chunk| {
        chunk.chunks(BLOCK).zip((first..).step_by(BLOCK)).fold(first, |best, (block, start)| {
            // Few blocks hold a better item, and this test for one takes many at a time.
            let value = items[best];
            let has_better = block.iter().fold(false, |any, &item| any | beats(item, value));
            if has_better { (start..start + block.len()).fold(best, better) } else { best }
        })
    });
    let at = firsts.into_iter().fold(0, better);
    Ok([Items::of(&[items[at]])?, Items::of(&[at as i64])?])
}
