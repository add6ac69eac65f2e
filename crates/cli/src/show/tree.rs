//! One tree as text, Graphviz or JSON. Nothing here recurses, as a tree may be thousands deep.

use std::io::{self, Write};
use std::ops::Range;

use anyhow::Result;
use serde_json::json;
use woodlot_table::{Encoding, Rule};
use woodlot_tree::TreeTable;

use super::condition::{Side, sides, subset_sides, with_missing};
use super::derived::Scale;
use super::values::Values;
use crate::report::{count, shown};
use crate::saved::Saved;

/// Below this depth, text gives a node's depth as a number and indents no further.
const INDENTED_DEPTH: usize = 32;

pub struct Tree<'a> {
    saved: &'a Saved,
    table: TreeTable,
    values: Values<'a>,
    /// For each derived feature.
    scales: Vec<Option<Scale<'a>>>,
    most_depth: usize,
}

/// A node, as the walk comes to it.
struct Visit {
    node: usize,
    depth: usize,
    /// For all but the root: the parent, whether this is its right child, and what leads here.
    from: Option<(usize, bool, Side)>,
}

enum Step {
    Enter(Visit),
    /// Gives a feature back the codes that it had above a split.
    Leave(usize, Range<usize>),
}

impl<'a> Tree<'a> {
    /// Only one made `for_json` knows every class's share.
    pub fn new(
        saved: &'a Saved,
        index: usize,
        depth: Option<usize>,
        for_json: bool,
    ) -> Result<Self> {
        let most_depth = depth.unwrap_or(usize::MAX);
        let (table, values) = Values::of(saved, index, most_depth, for_json)?;
        let scales = saved.encodings.derived.iter().map(|own| Scale::of(own, &saved.encodings));
        Ok(Self { saved, table, values, scales: scales.collect(), most_depth })
    }

    /// Those of a split that `codes` can reach.
    fn sides(&self, node: usize, codes: &Range<usize>) -> [Side; 2] {
        let (table, encodings) = (&self.table, &self.saved.encodings.features);
        let (at, threshold) = (table.feature[node] as usize, table.threshold[node]);
        let encoding = encodings.get(at).unwrap_or(&Encoding::NUMBER);
        let scale = at.checked_sub(encodings.len()).and_then(|at| self.scales[at].as_ref());
        let (whole, missing_left) = (table.whole_thresholds.get(&node), table.missing_left[node]);
        match (table.subsets.get(&node), scale) {
            (Some(subset), _) => subset_sides(encoding, codes, subset, missing_left),
            _ if table.fine_splits.contains(&node) && threshold.is_finite() => {
                let words = ["<=", ">"].map(|sign| Some(format!("{sign} {threshold:?}")));
                with_missing(words, [codes.clone(), codes.clone()], missing_left)
            }
            (_, Some(scale)) => scale.sides(codes, threshold, missing_left),
            _ => sides(encoding, codes, threshold, whole.copied(), missing_left),
        }
    }

    /// Visits each node before its children, and left before right.
    fn walk(&self, mut visit: impl FnMut(&Visit) -> io::Result<()>) -> io::Result<()> {
        let (table, encodings) = (&self.table, &self.saved.encodings.features);
        let mut codes: Vec<_> = encodings.iter().map(|own| 0..own.codes().unwrap_or(0)).collect();
        codes
            .extend(self.scales.iter().map(|own| 0..own.as_ref().map_or(0, |own| own.names.len())));
        let mut steps = vec![Step::Enter(Visit { node: 0, depth: 0, from: None })];
        while let Some(step) = steps.pop() {
            let here = match step {
                Step::Enter(here) => here,
                Step::Leave(feature, above) => {
                    codes[feature] = above;
                    continue;
                }
            };
            visit(&here)?;
            let Visit { node, depth, from } = here;
            if let Some((parent, _, side)) = from {
                codes[table.feature[parent] as usize] = side.codes;
            }
            if table.left[node] >= 0 && depth < self.most_depth {
                let at = table.feature[node] as usize;
                let [left, right] = self.sides(node, &codes[at]);
                let enter = |child: i64, is_right, side| {
                    let from = Some((node, is_right, side));
                    Step::Enter(Visit { node: child as usize, depth: depth + 1, from })
                };
                steps.push(Step::Leave(at, codes[at].clone()));
                steps.push(enter(table.right[node], true, right));
                steps.push(enter(table.left[node], false, left));
            }
        }
        Ok(())
    }

    fn split_name(&self, node: usize) -> String {
        let (saved, at) = (self.saved, self.table.feature[node] as usize);
        match at.checked_sub(saved.columns()).map(|at| &saved.encodings.derived[at]) {
            None => saved.column_name(at),
            Some(own) if matches!(own.rule, Rule::Effect { .. }) => saved.column_name(own.column),
            Some(own) => format!("{}: {}", saved.column_name(own.column), own.rule.name()),
        }
    }

    fn rows(&self, node: usize) -> String {
        count(self.table.rows[node] as usize, "row")
    }

    /// Whether the depth limit hides this node's children.
    fn is_cut(&self, here: &Visit) -> bool {
        here.depth == self.most_depth && self.table.left[here.node] >= 0
    }

    pub fn text(&self, out: &mut impl Write) -> io::Result<()> {
        let mut rails: Vec<&str> = Vec::new();
        self.walk(|here| {
            let mut lead = "all rows".into();
            if let Some((parent, is_right, side)) = &here.from {
                rails.truncate(here.depth - 1);
                let depth = match here.depth > INDENTED_DEPTH {
                    true => format!("[depth {}] ", here.depth),
                    false => String::new(),
                };
                let (fork, rail) =
                    if *is_right { ("└─ ", "   ") } else { ("├─ ", "│  ") };
                let name = shown(&self.split_name(*parent));
                lead = format!("{}{fork}{depth}{name} {}", rails.concat(), side.words);
                rails.extend((rails.len() < INDENTED_DEPTH).then_some(rail));
            }
            let more = if self.is_cut(here) { " ..." } else { "" };
            writeln!(
                out,
                "{lead}: {} ({}){more}",
                self.values.words(here.node),
                self.rows(here.node)
            )
        })
    }

    pub fn graphviz(&self, out: &mut impl Write) -> io::Result<()> {
        // Graphviz reads both backslashes and HTML's entities in a label.
        let escaped =
            |text: &str| text.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;");
        writeln!(out, "digraph tree {{\n  node [shape=box, style=rounded, fontname=helvetica];")?;
        writeln!(out, "  edge [fontname=helvetica];")?;
        self.walk(|here| {
            let (node, prediction) = (here.node, escaped(&self.values.words(here.node)));
            let style = if self.is_cut(here) { ", style=\"rounded,dashed\"" } else { "" };
            writeln!(out, "  {node} [label=\"{prediction}\\n{}\"{style}];", self.rows(node))?;
            let Some((parent, _, side)) = &here.from else { return Ok(()) };
            let (name, words) = (escaped(&shown(&self.split_name(*parent))), escaped(&side.words));
            writeln!(out, "  {parent} -> {node} [label=\" {name}\\n {words}\"];")
        })?;
        writeln!(out, "}}")
    }

    /// A flat list of nodes, which parsers read at any depth.
    pub fn json(&self, out: &mut impl Write) -> io::Result<()> {
        let table = &self.table;
        write!(out, "{{\"depth\":{},\"nodes\":[", table.depth)?;
        self.walk(|Visit { node, depth, from }| {
            let (node, from) = (*node, from.as_ref());
            let split = || {
                json!({
                    "feature": table.feature[node],
                    "threshold": table.threshold[node],
                    "subset": table.subsets.get(&node),
                    "missing_left": table.missing_left[node],
                    "left": table.left[node],
                    "right": table.right[node],
                })
            };
            let entry = json!({
                "node": node,
                "depth": depth,
                "parent": from.map(|from| from.0),
                "condition": from.map(|(at, _, side)| format!("{} {}", self.split_name(*at), side.words)),
                "rows": table.rows[node],
                "weight": table.weight[node],
                "impurity": table.impurity[node],
                "values": self.values.row(node),
                "split": (table.left[node] >= 0).then(split),
            });
            write!(out, "{}\n{entry}", if from.is_some() { "," } else { "" })
        })?;
        writeln!(out, "\n]}}")
    }
}
