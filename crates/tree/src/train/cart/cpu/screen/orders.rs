//! Reads a node's ranks in a few features: from its own copy of its rows, or else from the fit's.

use bytemuck::{cast_slice, cast_slice_mut};

use super::cells::ROW;
use super::keys::{Keys, Order};
use super::node::Screened;
use crate::data::cpu::column::Field;
use crate::train::cart::cpu::lanes::{Ints, LANES, first};
use crate::train::cart::cpu::row_table::{DENSE_SHARE, WORD};

#[derive(Default)]
pub(super) struct Orders {
    /// Only those in which the rows differ.
    pub list: Vec<Order>,
    read: Vec<Ints>,
}

impl Orders {
    /// Lists the orders of `features`, and adds those that do not vary to `constants`.
    #[inline(always)]
    pub fn take(&mut self, node: &Screened, features: &[u32], constants: &mut Vec<u32>) {
        let (narrow, width) = (node.screen.narrow(), node.cells.width());
        let mut end = if narrow.is_some() { 0 } else { self.read(node, features) };
        self.list.clear();
        for (slot, &feature) in features.iter().enumerate() {
            let (start, varies) = match narrow {
                Some(table) => (None, table.fields[feature as usize].is_among(node.varying)),
                None => {
                    (Some((slot * width) as u32), !all_equal(&self.read[slot * width..][..width]))
                }
            };
            if !varies {
                constants.push(feature);
                continue;
            }
            let order = Order { feature, missing_left: false, start };
            self.list.push(order);
            if let Some(missing) = node.screen.columns[feature as usize].missing_if_any()
                && self.keys(node, &order).contains(missing as i32)
            {
                first(&mut self.read, end + width);
                for chunk in 0..width {
                    let keys = self.keys(node, &order);
                    let keys = keys.field.of(keys.words[chunk]);
                    self.read[end + chunk] = keys | keys.equals(Ints::all(missing as i32));
                }
                self.list.push(Order { feature, missing_left: true, start: Some(end as u32) });
                end += width;
            }
        }
    }

    /// Returns how many lanes it filled.
    #[inline(always)]
    fn read(&mut self, Screened { screen, cells, .. }: &Screened, features: &[u32]) -> usize {
        let (rows, read) =
            (cells.column(ROW), first(&mut self.read, features.len() * cells.width()));
        match &screen.table {
            Some(table) if cells.rows <= screen.data.x.rows() / DENSE_SHARE => {
                table.gather(features, rows, read)
            }
            _ => {
                for (&feature, keys) in features.iter().zip(read.chunks_exact_mut(rows.len())) {
                    let (keys, rows) = (cast_slice_mut(keys), cast_slice::<_, u32>(rows).iter());
                    let column = &screen.columns[feature as usize];
                    column.visit_rows(rows.map(|&row| row as usize), |place, rank| {
                        keys[place] = rank
                    });
                }
            }
        }
        read.len()
    }

    #[inline(always)]
    pub fn keys<'a>(&'a self, node: &Screened<'a>, order: &Order) -> Keys<'a> {
        if let (None, Some(table)) = (order.start, &node.screen.table) {
            let field = table.fields[order.feature as usize];
            return Keys {
                words: node.cells.column(node.screen.first_word + field.byte / WORD),
                field,
            };
        }
        let start = order.start.unwrap_or(0) as usize;
        Keys { words: &self.read[start..][..node.cells.width()], field: Field::WHOLE }
    }
}

#[inline(always)]
fn all_equal(keys: &[Ints]) -> bool {
    let one = Ints::all(keys[0].lanes()[0]);
    for key in keys {
        if key.equals(one).signs() != (1 << LANES) - 1 {
            return false;
        }
    }
    true
}
