//! What a tree's nodes predict. A table of every class at every node could take gigabytes, so only
//! what is printed is kept.

use anyhow::Result;
use woodlot_tree::{Model, TreeTable};

use crate::report::{rounded, shown};
use crate::saved::Saved;

pub struct Values<'a> {
    saved: &'a Saved,
    /// The place after each output's last class, among the model's numbers for a row.
    ends: Vec<usize>,
    /// For each node, some of those places and their values, in order.
    nodes: Vec<Vec<(usize, f64)>>,
}

impl<'a> Values<'a> {
    /// One tree, and its values down to `depth`: all of them, or each output's likeliest class.
    pub fn of(
        saved: &'a Saved,
        index: usize,
        depth: usize,
        all: bool,
    ) -> Result<(TreeTable, Self)> {
        let model = &saved.model;
        let depths = depths(&model.tree_outline(index, |_, _| {})?);
        let mut values = Self { saved, ends: ends(model), nodes: vec![Vec::new(); depths.len()] };
        let table = model.tree_outline(index, |node, own| {
            if depths[node] <= depth {
                let is_whole = all || values.ends.is_empty();
                values.nodes[node] = if is_whole { own } else { values.likeliest(&own) };
            }
        })?;
        Ok((table, values))
    }

    fn output_of(&self, place: usize) -> usize {
        self.ends.partition_point(|&end| end <= place)
    }

    /// Of equals, the first.
    fn likeliest(&self, own: &[(usize, f64)]) -> Vec<(usize, f64)> {
        let outputs = own.chunk_by(|a, b| self.output_of(a.0) == self.output_of(b.0));
        let better =
            |best: (usize, f64), next: (usize, f64)| if next.1 > best.1 { next } else { best };
        outputs.filter_map(|classes| classes.iter().copied().reduce(better)).collect()
    }

    /// Numbers, or the likeliest classes with their shares.
    pub fn words(&self, node: usize) -> String {
        let spell = |&(place, value): &(usize, f64)| {
            if self.ends.is_empty() {
                return rounded(value);
            }
            let output = self.output_of(place);
            let label = place + self.saved.model.classes()[output] as usize - self.ends[output];
            format!("{} {:.0}%", shown(&self.saved.class_name(output, label)), 100.0 * value)
        };
        self.nodes[node].iter().map(spell).collect::<Vec<_>>().join(", ")
    }

    /// A number for every class, or every output.
    pub fn row(&self, node: usize) -> Vec<f64> {
        let mut row = vec![0.0; self.ends.last().map_or(self.saved.model.outputs(), |&end| end)];
        self.nodes[node].iter().for_each(|&(place, value)| row[place] = value);
        row
    }
}

/// A booster's trees predict steps of a score, and no classes.
fn ends(model: &Model) -> Vec<usize> {
    let add = |end: &mut usize, &classes: &u32| {
        *end += classes as usize;
        Some(*end)
    };
    model.classes().iter().filter(|_| model.rounds() == 0).scan(0, add).collect()
}

/// A node's number is lower than its children's.
fn depths(table: &TreeTable) -> Vec<usize> {
    let mut depths = vec![0; table.left.len()];
    for node in (0..depths.len()).filter(|&node| table.left[node] >= 0) {
        for child in [table.left[node], table.right[node]] {
            depths[child as usize] = depths[node] + 1;
        }
    }
    depths
}
