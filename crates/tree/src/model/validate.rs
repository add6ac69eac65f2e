//! Checks that make a loaded model safe to walk, whoever wrote its file.

use super::ensemble::Model;
use super::node::Node;
use super::schema::Schema;
use super::tree::Tree;
use crate::data::limits::{MAX_CLASSES, MAX_FEATURES};

type Checked = Result<(), String>;

fn check(holds: bool, otherwise: &str) -> Checked {
    if holds { Ok(()) } else { Err(otherwise.into()) }
}

impl Model {
    pub(super) fn validate(&self) -> Checked {
        let Schema { features, outputs, classes } = &self.schema;
        check((1..=MAX_FEATURES).contains(features), "its number of features is impossible")?;
        check(
            (1..=u32::MAX as usize).contains(outputs)
                && (classes.is_empty() || classes.len() == *outputs)
                && classes.iter().all(|&count| (1..=MAX_CLASSES).contains(&(count as usize)))
                && self.width() <= u32::MAX as usize
                && self.training.suits(&self.schema),
            "its outputs and classes are impossible",
        )?;
        check(!self.trees.is_empty(), "it has no trees")?;
        check(
            self.sum.as_ref().is_none_or(|sum| {
                let adds_numbers = classes.is_empty() && *outputs == 1;
                adds_numbers && sum.is_whole() && self.trees().is_multiple_of(sum.scores())
            }),
            "its baseline does not fit its trees",
        )?;
        self.check_metadata()?;
        let verdicts = self.map_trees(|tree| tree.validate(&self.schema));
        verdicts.into_iter().enumerate().try_for_each(|(index, verdict)| {
            verdict.map_err(|reason| format!("in tree {index}, {reason}"))
        })
    }

    pub(super) fn check_metadata(&self) -> Checked {
        let names = &self.metadata;
        let fits = |names: &[String], count: usize| names.is_empty() || names.len() == count;
        check(fits(&names.feature_names, self.features()), "feature names and features differ")?;
        check(fits(&names.output_names, self.outputs()), "output names and outputs differ")?;
        let named = names.class_names.iter().map(Vec::len);
        check(
            names.class_names.is_empty() || named.eq(self.classes().iter().map(|&n| n as usize)),
            "class names and classes differ",
        )
    }
}

impl Tree {
    fn validate(&self, schema: &Schema) -> Checked {
        let count = self.nodes.len();
        check(self.criterion.classifies() == schema.classifies(), "the criterion is wrong")?;
        check((1..=u32::MAX as usize).contains(&count), "the number of nodes is impossible")?;
        check(
            [0, count].contains(&self.as_leaves.len()),
            "the inner nodes' statistics do not fit",
        )?;
        check(self.details.iter().all(|x| x.is_finite()), "a leaf holds NaN or infinity")?;

        let mut has_parent = vec![false; count];
        for (at, node) in self.nodes.iter().enumerate() {
            check(at == 0 || has_parent[at], "a node has no parent")?;
            for child in node.children().into_iter().flatten() {
                check(at < child && child < count, "a child lies out of place")?;
                check(!std::mem::replace(&mut has_parent[child], true), "a node has two parents")?;
                check((node.feature() as usize) < schema.features, "a feature does not exist")?;
                check(node.is_subset() || !node.threshold().is_nan(), "a threshold is NaN")?;
            }
        }
        self.validate_subsets()?;
        self.validate_leaves(self.nodes.iter().filter(|node| node.is_leaf()), schema)?;
        self.validate_leaves(self.as_leaves.iter(), schema)
    }

    fn validate_subsets(&self) -> Checked {
        let mut unclaimed = self.details.len();
        for split in self.nodes.iter().filter(|node| node.is_subset()) {
            check(split.exact_feature().is_none(), "a split is of two kinds")?;
            let Some(list) = split.list() else { continue };
            let list = self.details.get(list).filter(|list| (1..=unclaimed).contains(&list.len()));
            check(list.is_some_and(|list| list.is_sorted_by(|a, b| a < b)), "a subset is damaged")?;
            unclaimed -= list.map_or(0, <[f64]>::len);
        }
        Ok(())
    }

    fn validate_leaves<'a>(
        &self,
        leaves: impl Iterator<Item = &'a Node>,
        schema: &Schema,
    ) -> Checked {
        let width = schema.width() as f64;
        let is_channel = |x: f64| (0.0..width).contains(&x) && x.fract() == 0.0;
        // Leaves that shared details could make a small file take long to walk.
        let mut unclaimed = self.details.len();
        for leaf in leaves {
            check(leaf.is_leaf() && leaf.value.is_finite(), "a leaf holds NaN or infinity")?;
            let Some(start) = leaf.details() else {
                check(schema.outputs == 1 && leaf.link > 0, "a leaf lacks outputs or weight")?;
                check(!schema.classifies() || is_channel(leaf.value), "a class does not exist")?;
                continue;
            };
            check(!schema.classifies() || is_channel(leaf.value - 1.0), "a leaf has no classes")?;
            let length = 2 + schema.values_in_details(leaf);
            check(
                length <= unclaimed && start + length <= self.details.len(),
                "a leaf's details lie out of place",
            )?;
            unclaimed -= length;
            let details = self.details_of(leaf, schema);
            check(details[0] > 0.0, "a leaf has no weight")?;
            let channels = details[2..].iter().step_by(2).filter(|_| schema.classifies());
            check(
                channels.clone().all(|&x| is_channel(x)) && channels.is_sorted_by(|a, b| a < b),
                "a class does not exist",
            )?;
        }
        Ok(())
    }
}
