//! The operations on the CPU. They use threads only when called within a pool.

mod extreme;
mod histogram;
mod parallel;
mod select;
mod sort;
mod sum;

use self::parallel::fill;
use crate::array::Items;
use crate::dtype::{with_type, with_width};
use crate::engine::{Engine, Sort};
use crate::{Result, View};

pub(crate) struct Cpu;

impl Engine for Cpu {
    fn pack(&self, view: &View) -> Result<Items> {
        let (mut items, runs) = (Items::on_host(view.dtype, view.len())?, view.runs());
        with_width!(view.dtype, T => fill(items.slice_mut(), |mut at| {
            let mut offset = 0;
            for &(len, stride) in &runs {
                offset += (at % len) as isize * stride;
                at /= len;
            }
            let first = std::ptr::with_exposed_provenance::<T>(view.address as usize);
            // SAFETY: this is one of the view's items.
            unsafe { *first.offset(offset) }
        }));
        Ok(items)
    }

    fn sort(&self, sort: Sort) -> Result<Vec<Items>> {
        with_width!(sort.keys.dtype, K => sort::sort::<K>(&sort))
    }

    fn topk(&self, items: &Items, k: usize) -> Result<[Items; 2]> {
        with_width!(items.dtype, K => select::topk::<K>(items, k))
    }

    fn compress(&self, mask: &Items, items: &Items) -> Result<Items> {
        with_width!(items.dtype, T => select::compress::<T>(mask.slice(), items))
    }

    fn sum(&self, items: &Items) -> Result<Items> {
        sum::sum(items)
    }

    fn cumsum(&self, items: &Items) -> Result<Items> {
        sum::cumsum(items)
    }

    fn extreme(&self, items: &Items, greatest: bool) -> Result<[Items; 2]> {
        with_type!(items.dtype, T => extreme::extreme::<T>(items.slice(), greatest))
    }

    fn histogram(&self, items: &Items, edges: &[f64]) -> Result<Items> {
        histogram::histogram(items, edges)
    }
}
