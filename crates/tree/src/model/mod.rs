//! A fitted tree or forest, and what can be read from it.

mod figures;
mod file;
mod node;
mod pruning;
mod table;
mod tree;
mod validate;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use woodlot_memory::Reserve;

use crate::dataset::Dataset;
use crate::error::{Result, require};
use crate::gpu::Resident;
use crate::options::{Options, map_in_parallel};
use crate::params::Params;
pub(crate) use figures::{Figures, Part, TOLERANCE};
pub(crate) use node::Node;
pub use pruning::PruningPath;
pub use table::TreeTable;
pub(crate) use tree::Tree;

/// What a model takes and what it predicts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Schema {
    pub features: usize,
    pub outputs: usize,
    /// The number of classes in each output; empty for regression.
    pub classes: Vec<u32>,
}

impl Schema {
    pub fn of(data: &Dataset) -> Self {
        Self { features: data.x.features(), outputs: data.outputs, classes: data.classes.clone() }
    }

    pub fn classifies(&self) -> bool {
        !self.classes.is_empty()
    }

    /// The numbers predicted for a row, called channels: one a class, or one an output.
    pub fn width(&self) -> usize {
        self.classes.iter().map(|&classes| classes as usize).sum::<usize>().max(self.outputs)
    }

    /// How many numbers follow the weight and the impurity in the details of `leaf`.
    #[inline]
    pub fn values_in_details(&self, leaf: &Node) -> usize {
        if self.classifies() { 2 * leaf.value as usize } else { self.outputs - 1 }
    }
}

/// What a model's file holds besides its trees. None of it enters the fingerprint.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Metadata {
    /// The name of each feature, or empty.
    pub feature_names: Vec<String>,
    /// The name of each output, or empty.
    pub output_names: Vec<String>,
    /// For each output, the name of each class, or empty.
    pub class_names: Vec<Vec<String>>,
    /// How a table's columns became features. This crate only keeps it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub columns: Option<serde_json::Value>,
    /// Named bytes that belong to the caller.
    #[serde(skip)]
    pub sections: BTreeMap<String, Vec<u8>>,
}

impl Metadata {
    /// Roughly the memory that it takes.
    fn bytes(&self) -> usize {
        fn of_json(value: &serde_json::Value) -> usize {
            use serde_json::Value;
            size_of::<Value>()
                + match value {
                    Value::String(text) => 16 + text.len(),
                    Value::Array(items) => items.iter().map(of_json).sum(),
                    Value::Object(fields) => 640 + fields.values().map(of_json).sum::<usize>(),
                    _ => 0,
                }
        }
        let names = self.feature_names.iter().chain(self.class_names.iter().flatten());
        names.map(|name| 40 + name.len()).sum::<usize>()
            + self.columns.as_ref().map_or(0, of_json)
            + self.sections.values().map(Vec::len).sum::<usize>()
    }
}

/// A fitted tree or forest. Clones share their trees.
#[derive(Clone)]
pub struct Model {
    /// Names and other notes, saved with the model.
    pub metadata: Metadata,
    pub(crate) schema: Schema,
    params: Params,
    pub(crate) trees: Vec<Arc<Tree>>,
    pub(crate) resident: Arc<Resident>,
}

impl std::fmt::Debug for Model {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "Model({} trees, {} nodes, {:?})", self.trees(), self.nodes(), self.schema)
    }
}

impl Model {
    pub(crate) fn new(schema: Schema, params: Params, trees: Vec<Arc<Tree>>) -> Self {
        Self { metadata: Metadata::default(), schema, params, trees, resident: Arc::default() }
    }

    /// The parameters that it was grown with.
    pub fn params(&self) -> &Params {
        &self.params
    }

    /// The number of features that a row has.
    pub fn features(&self) -> usize {
        self.schema.features
    }

    /// The number of outputs.
    pub fn outputs(&self) -> usize {
        self.schema.outputs
    }

    /// The number of classes in each output; empty for regression.
    pub fn classes(&self) -> &[u32] {
        &self.schema.classes
    }

    /// The numbers predicted for each row: one for every class of every output, or for regression
    /// one an output.
    pub fn width(&self) -> usize {
        self.schema.width()
    }

    /// The number of trees.
    pub fn trees(&self) -> usize {
        self.trees.len()
    }

    /// The number of nodes in all trees, leaves included.
    pub fn nodes(&self) -> usize {
        self.trees.iter().map(|tree| tree.nodes.len()).sum()
    }

    /// The bytes that the trees take in memory.
    pub fn bytes(&self) -> usize {
        self.trees.iter().map(|tree| tree.bytes()).sum()
    }

    /// Each tree's seed. A single tree with that seed, and the tree's [`Bootstrap`](crate::Bootstrap)
    /// counts as weights, is the same tree.
    pub fn seeds(&self) -> Vec<u64> {
        self.trees.iter().map(|tree| tree.seed).collect()
    }

    pub(crate) fn tree_at(&self, index: usize) -> Result<&Arc<Tree>> {
        require!(index < self.trees(), "there is no tree {index} among {}", self.trees());
        Ok(&self.trees[index])
    }

    /// One tree as a model of its own, with no metadata. Its nodes are shared, not copied.
    pub fn tree(&self, index: usize) -> Result<Model> {
        let tree = self.tree_at(index)?.clone();
        let params = Params { seed: tree.seed, forest: None, ..self.params.clone() };
        Ok(Self::new(self.schema.clone(), params, vec![tree]))
    }

    /// The trees of all `parts`, in order, with the parameters and metadata of the last. They must
    /// be forests that draw their rows in the same way.
    pub fn joined(parts: &[&Model]) -> Result<Model> {
        require!(!parts.is_empty(), "there are no models to join");
        let sampling =
            |part: &Model| part.params.forest.as_ref().map(|f| (f.bootstrap, f.max_samples));
        require!(
            sampling(parts[0]).is_some()
                && parts.iter().all(|part| sampling(part) == sampling(parts[0])),
            "only forests with the same bootstrap and max_samples can be joined"
        );
        parts[parts.len() - 1].with_trees_of(parts)
    }

    /// The trees of all `parts`, in order, with the parameters and metadata of this model.
    #[doc(hidden)]
    pub fn with_trees_of(&self, parts: &[&Model]) -> Result<Model> {
        require!(!parts.is_empty(), "a model needs at least one tree");
        for part in parts {
            require!(
                part.schema == self.schema,
                "cannot join models of different features, outputs or classes: {:?} and {:?}",
                part.schema,
                self.schema
            );
        }
        let trees: Vec<_> = parts.iter().flat_map(|part| part.trees.iter().cloned()).collect();
        let mut params = self.params.clone();
        if let Some(forest) = &mut params.forest {
            forest.trees = trees.len();
            forest.first_tree = parts[0].params.forest.as_ref().map_or(0, |first| first.first_tree);
        }
        let joined = Self::new(self.schema.clone(), params, trees);
        Ok(Self { metadata: self.metadata.clone(), ..joined })
    }

    /// The same trees, with missing values going left at every split of `features`.
    #[doc(hidden)]
    pub fn send_missing_left(&mut self, features: &[u32]) {
        self.resident = Arc::default();
        for tree in &mut self.trees {
            let splits = Arc::make_mut(tree).nodes.iter_mut().filter(|node| !node.is_leaf());
            for split in splits.filter(|split| features.contains(&split.feature())) {
                *split = split.with_missing_left();
            }
        }
    }

    /// The features, in rising order, on which some split parts two whole numbers that `f32`
    /// merges. A tool that rounds its rows to `f32` cannot follow such a split.
    pub fn wide_features(&self) -> Vec<u32> {
        let all: BTreeSet<_> = self.trees.iter().flat_map(|tree| &tree.wide_features).collect();
        all.into_iter().copied().collect()
    }

    /// Holds back the memory for working on `at_once` trees, as saving or reading figures does.
    #[doc(hidden)]
    pub fn reserve(&self, at_once: usize) -> Result<Reserve> {
        let largest = self.trees.iter().map(|tree| tree.working_bytes()).fold(0, usize::max);
        let threads =
            if at_once > 1 { Options::default().thread_limit().min(self.trees()) } else { at_once };
        // Saving keeps a copy of a turn's trees, and importances a figure for each feature of each.
        let copies =
            self.trees.iter().take(at_once.min(file::TREES_A_TURN)).map(|tree| tree.bytes());
        let figures =
            self.trees.iter().take(at_once).map(|tree| 32 * tree.nodes.len().min(self.features()));
        let notes =
            self.metadata.bytes() + 32 * (4 * self.trees() + self.features() + self.width());
        Ok(Reserve::new(largest * threads + copies.chain(figures).sum::<usize>() + 4 * notes)?)
    }

    /// A hex digest of every split and leaf. Equal ones mean the same numbers from the same matrix.
    pub fn fingerprint(&self) -> String {
        let mut hasher = blake3::Hasher::new();
        let sizes = [self.features(), self.outputs(), self.classes().len()].map(|size| size as u64);
        hasher.update(bytemuck::cast_slice(&sizes)).update(bytemuck::cast_slice(self.classes()));
        for digest in self.map_trees(|tree| tree.digest(&self.schema)) {
            hasher.update(digest.as_bytes());
        }
        hasher.finalize().to_hex().to_string()
    }

    /// Each feature's share of the fall in impurity, averaged over the trees that have any.
    pub fn feature_importances(&self) -> Vec<f64> {
        let mut shares = vec![0.0; self.features()];
        for falls in self.map_trees(|tree| tree.impurity_falls(&self.schema)) {
            let total: f64 = falls.values().sum();
            for (feature, fall) in falls.into_iter().filter(|_| total > 0.0) {
                shares[feature as usize] += fall / total;
            }
        }
        let total: f64 = shares.iter().sum();
        shares.iter().map(|share| if total > 0.0 { share / total } else { 0.0 }).collect()
    }

    /// One tree's nodes, as columns.
    pub fn tree_table(&self, index: usize) -> Result<TreeTable> {
        let tree = self.tree_at(index)?;
        let _reserve = Reserve::new(tree.working_bytes())?;
        TreeTable::new(tree, &self.schema)
    }

    /// As [`Model::tree_table`] with no `values`, which many classes make huge. Instead `take` gets
    /// each node's number, and the place and value of each class that it holds or each output.
    #[doc(hidden)]
    pub fn tree_outline(
        &self,
        index: usize,
        mut take: impl FnMut(usize, Vec<(usize, f64)>),
    ) -> Result<TreeTable> {
        Ok(TreeTable::without_values(self.tree_at(index)?, &self.schema, |node, parts| {
            take(node, parts.iter().map(|part| (part.channel as usize, part.value)).collect());
        }))
    }

    /// The values of `ccp_alpha` at which one tree would lose a branch.
    pub fn pruning_path(&self, index: usize) -> Result<PruningPath> {
        let tree = self.tree_at(index)?;
        let _reserve = Reserve::new(tree.working_bytes())?;
        tree.pruning_path(&self.schema)
    }

    pub(crate) fn map_trees<R: Send>(&self, map: impl Fn(&Tree) -> R + Sync) -> Vec<R> {
        map_in_parallel(&self.trees, self.nodes(), |tree| map(tree))
    }
}
