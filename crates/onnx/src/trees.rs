//! The trees, as the attributes of a `TreeEnsembleRegressor` that compares doubles.

use prost::bytes::Bytes;
use woodlot_table::{Encoding, Encodings, Kind, quoted};
use woodlot_tree::{Error, Model, Result, TreeTable};

use crate::proto::Attribute;

/// Past this, a double lacks some whole numbers.
const WHOLE_DOUBLES: u128 = 1 << f64::MANTISSA_DIGITS;

/// ONNX Runtime merges chains of tests for small whole numbers, and may then take one leaf for another.
/// A float32 times this is exact, and is no such number. A factor near 1 would be optimised away.
pub const NUDGE: f64 = 1.25 + 1.0 / (1 << 28) as f64;

/// A column for each of the operator's lists.
#[derive(Default)]
pub struct Trees {
    trees: Vec<i32>,
    numbers: Vec<i32>,
    modes: Vec<Bytes>,
    features: Vec<i32>,
    thresholds: Vec<f64>,
    children: [Vec<i32>; 2],
    missing_left: Vec<i32>,
    /// The tree, node and channel of each of the `weights`.
    leaves: [Vec<i32>; 3],
    weights: Vec<f64>,
    /// The features of subset splits. Those compare a copy of each, rounded to float32 and times
    /// [`NUDGE`], which follows the model's own features.
    pub copied: Vec<usize>,
}

/// A node's mode, feature and threshold, where it goes if that test holds and if not, and whether NaN
/// passes the test.
struct Test(&'static str, i64, f64, [i64; 2], bool);

impl Trees {
    /// `names` are those of the columns. `goes_on` is told how many trees are done.
    pub fn new(
        model: &Model,
        (encodings, names): (&Encodings, &[String]),
        goes_on: &dyn Fn(usize) -> Result<()>,
    ) -> Result<Self> {
        let (mut all, scores) = (Self::default(), model.baseline().len().max(1));
        for tree in 0..model.trees() {
            goes_on(tree)?;
            let mut values = Vec::new();
            let table = model.tree_outline(tree, |node, own| values.push((node, own)))?;
            for (node, own) in values.into_iter().filter(|own| table.left[own.0] < 0) {
                for (channel, value) in own {
                    let place = [tree, node, channel + tree % scores];
                    all.leaves.iter_mut().zip(place).for_each(|(list, own)| list.push(own as i32));
                    all.weights.push(value);
                }
            }
            // The later categories of subset splits get nodes of their own, after the tree's.
            let (mut later, count) = (Vec::new(), table.left.len());
            for node in 0..count {
                let (feature, missing_left) = (table.feature[node], table.missing_left[node]);
                let [left, right] = [table.left[node], table.right[node]];
                let test = match table.subsets.get(&node).map(|own| &own[..]) {
                    _ if left < 0 => Test("LEAF", 0, 0.0, [0, 0], false),
                    None => {
                        let threshold = threshold(&table, node, encodings, names)?;
                        Test("BRANCH_LEQ", feature, threshold, [left, right], missing_left)
                    }
                    Some(categories) => {
                        let feature = (model.features() + all.copy_of(feature as usize)) as i64;
                        let [within, mut next] =
                            if missing_left { [right, left] } else { [left, right] };
                        let is = |own: f32, next| {
                            Test(
                                "BRANCH_EQ",
                                feature,
                                f64::from(own) * NUDGE,
                                [within, next],
                                false,
                            )
                        };
                        for &category in categories.iter().skip(1).rev() {
                            later.push(is(category, next));
                            next = (count + later.len() - 1) as i64;
                        }
                        is(categories.first().copied().unwrap_or(f32::MAX), next)
                    }
                };
                all.push(tree, node, test);
            }
            later.into_iter().zip(count..).for_each(|(test, node)| all.push(tree, node, test));
        }
        let largest = all.weights.iter().chain(model.baseline()).fold(0.0, |a, b| b.abs().max(a));
        if largest > f32::MAX.into() {
            return Err(Error::Invalid(format!(
                "ONNX's trees give float32, which cannot hold {largest:e}; scale the target down"
            )));
        }
        Ok(all)
    }

    fn copy_of(&mut self, feature: usize) -> usize {
        self.copied.iter().position(|&own| own == feature).unwrap_or_else(|| {
            self.copied.push(feature);
            self.copied.len() - 1
        })
    }

    fn push(
        &mut self,
        tree: usize,
        node: usize,
        Test(mode, feature, threshold, children, missing): Test,
    ) {
        self.trees.push(tree as i32);
        self.numbers.push(node as i32);
        self.modes.push(mode.into());
        self.features.push(feature as i32);
        self.thresholds.push(threshold);
        self.children.iter_mut().zip(children).for_each(|(list, child)| list.push(child as i32));
        self.missing_left.push(missing.into());
    }

    pub fn into_attributes(self, model: &Model) -> Vec<Attribute> {
        let ([if_true, if_false], [trees, nodes, channels]) = (self.children, self.leaves);
        let baseline = model.baseline();
        let channel_count = if baseline.is_empty() { model.width() } else { baseline.len() };
        let mut attributes = vec![
            Attribute::int("n_targets", channel_count as i64),
            Attribute::ints("nodes_treeids", self.trees),
            Attribute::ints("nodes_nodeids", self.numbers),
            Attribute::strings("nodes_modes", self.modes),
            Attribute::ints("nodes_featureids", self.features),
            Attribute::doubles("nodes_values_as_tensor", self.thresholds),
            Attribute::ints("nodes_truenodeids", if_true),
            Attribute::ints("nodes_falsenodeids", if_false),
            Attribute::ints("nodes_missing_value_tracks_true", self.missing_left),
            Attribute::ints("target_treeids", trees),
            Attribute::ints("target_nodeids", nodes),
            Attribute::ints("target_ids", channels),
            Attribute::doubles("target_weights_as_tensor", self.weights),
        ];
        attributes.push(match baseline {
            [] => Attribute::string("aggregate_function", "AVERAGE"),
            _ => Attribute::doubles("base_values_as_tensor", baseline.to_vec()),
        });
        attributes
    }
}

/// The greatest double that goes left.
fn threshold(
    table: &TreeTable,
    node: usize,
    encodings: &Encodings,
    names: &[String],
) -> Result<f64> {
    let (feature, threshold) = (table.feature[node] as usize, table.threshold[node]);
    let encoding = encodings.features.get(feature);
    if let Some(Encoding::DateRank { values, .. } | Encoding::TimeRank { values }) = encoding {
        // A value between two that were seen has the rank half way between theirs.
        let last = values.get((threshold + 0.5) as usize).map_or(f64::INFINITY, |&own| own as f64);
        return Ok(if threshold.fract() < 0.5 { last } else { last - 0.5 });
    }
    if let Some(whole) = table.whole_thresholds.get(&node) {
        let is_instant = encoding.is_some_and(|own| matches!(own.kind(), Kind::Date | Kind::Time));
        if whole.unsigned_abs() >= WHOLE_DOUBLES && !is_instant {
            let name = names.get(feature).map_or(format!("feature {feature}"), |own| quoted(own));
            return Err(Error::Invalid(format!(
                "a split parts whole numbers of {name} past 2^53, which ONNX's trees cannot tell \
                 apart; leave that column out, or subtract a starting value"
            )));
        }
        return Ok(threshold);
    } else if table.fine_splits.contains(&node) || threshold.abs() >= f32::MAX.into() {
        return Ok(threshold);
    }
    // Other splits first round a value to float32.
    let near = threshold as f32;
    let last = if f64::from(near) > threshold { near.next_down() } else { near };
    let middle = f64::from(last).midpoint(last.next_up().into());
    Ok(if middle as f32 == last { middle } else { middle.next_down() })
}
