//! A fitted tree, forest or booster, and what can be read from it.

use std::any::Any;
use std::sync::{Arc, OnceLock};

use woodlot_memory::Reserve;

use super::metadata::{Metadata, Training};
use super::pruning::PruningPath;
use super::schema::Schema;
use super::sum::{Link, Sum};
use super::table::TreeTable;
use super::tree::{Tree, distinct};
use crate::data::wide::FINE;
use crate::error::{Error, Result, require};
use crate::runtime::options::Options;
use crate::runtime::threads::map_in_parallel;

/// How many trees are put in their saved layout at once.
pub(super) const SAVED_AT_ONCE: usize = 32;

/// A fitted tree, forest or booster. Clones share their trees.
#[derive(Clone)]
pub struct Model {
    /// Names and other notes, saved with the model.
    pub metadata: Metadata,
    /// What each tree takes and predicts. A booster's trees all predict one number.
    pub(crate) schema: Schema,
    /// How a booster adds its trees. Other models take their mean.
    pub(crate) sum: Option<Sum>,
    pub(crate) training: Arc<dyn Training>,
    pub(crate) trees: Vec<Arc<Tree>>,
    /// Where prediction keeps its own form of the trees, such as a copy on a GPU.
    pub(crate) cache: Arc<OnceLock<Box<dyn Any + Send + Sync>>>,
}

impl std::fmt::Debug for Model {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "Model({} trees, {} nodes, {:?})", self.trees(), self.nodes(), self.schema)
    }
}

impl Model {
    pub(crate) fn new(schema: Schema, training: Arc<dyn Training>, trees: Vec<Arc<Tree>>) -> Self {
        let (metadata, cache) = Default::default();
        Self { metadata, schema, sum: None, training, trees, cache }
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
        self.sum.as_ref().map_or(&self.schema.classes, |sum| &sum.classes)
    }

    /// The numbers predicted for each row: one for every class of every output, or for regression
    /// one an output.
    pub fn width(&self) -> usize {
        self.sum.as_ref().map_or(self.schema.width(), Sum::width)
    }

    /// Where a booster's scores start, before its first round; empty for other models. It has one
    /// score, or over two classes one for each, and every round adds a tree to each score.
    pub fn baseline(&self) -> &[f64] {
        self.sum.as_ref().map_or(&[], |sum| &sum.baseline)
    }

    /// What turns the sum or the mean of its trees into a prediction.
    #[doc(hidden)]
    pub fn link(&self) -> Link {
        self.sum.as_ref().map_or(Link::Identity, |sum| sum.link)
    }

    pub(crate) fn booster_sum(&self) -> Result<&Sum> {
        self.sum.as_ref().ok_or_else(|| Error::Invalid("this model is not a booster".into()))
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

    /// The same trees, with missing values going left at every threshold on `features`.
    #[doc(hidden)]
    pub fn send_missing_left(&mut self, features: &[u32]) {
        self.cache = Arc::default();
        for tree in &mut self.trees {
            let splits = Arc::make_mut(tree)
                .nodes
                .iter_mut()
                .filter(|node| !node.is_leaf() && !node.is_subset());
            for split in splits.filter(|split| features.contains(&split.feature())) {
                *split = split.with_missing_left();
            }
        }
    }

    /// The features, in rising order, on which some split parts values that `f32` merges.
    /// A tool that rounds its rows to `f32` cannot follow such a split.
    pub fn wide_features(&self) -> Vec<u32> {
        distinct(self.exact_features().into_iter().map(|feature| feature & !FINE).collect())
    }

    /// Each [`Node::exact_feature`](super::Node::exact_feature) that it has.
    pub(crate) fn exact_features(&self) -> Vec<u32> {
        distinct(self.trees.iter().flat_map(|tree| &tree.wide_features).copied().collect())
    }

    /// Whether any split sends a subset of categories one way, and has no threshold.
    pub fn has_subsets(&self) -> bool {
        self.trees.iter().any(|tree| tree.has_subsets)
    }

    /// Holds back the memory for working on `at_once` trees, as saving or reading statistics does.
    #[doc(hidden)]
    pub fn reserve(&self, at_once: usize) -> Result<Reserve> {
        let largest = self.trees.iter().map(|tree| tree.working_bytes()).fold(0, usize::max);
        let threads =
            if at_once > 1 { Options::default().thread_limit().min(self.trees()) } else { at_once };
        // Saving keeps a copy of some trees, and importances a figure for each feature of each.
        let copies = self.trees.iter().take(at_once.min(SAVED_AT_ONCE)).map(|tree| tree.bytes());
        let stats =
            self.trees.iter().take(at_once).map(|tree| 32 * tree.nodes.len().min(self.features()));
        let notes =
            self.metadata.bytes() + 32 * (4 * self.trees() + self.features() + self.width());
        Ok(Reserve::new(largest * threads + copies.chain(stats).sum::<usize>() + 4 * notes)?)
    }

    /// A hex digest of every split and leaf. Equal ones mean the same numbers from the same matrix.
    pub fn fingerprint(&self) -> String {
        let mut hasher = blake3::Hasher::new();
        let sizes = [self.features(), self.outputs(), self.classes().len()].map(|size| size as u64);
        hasher.update(bytemuck::cast_slice(&sizes)).update(bytemuck::cast_slice(self.classes()));
        if let Some(sum) = &self.sum {
            hasher.update(&[sum.link as u8]).update(bytemuck::cast_slice(&sum.baseline));
        }
        for digest in self.map_trees(|tree| tree.digest(&self.schema)) {
            hasher.update(digest.as_bytes());
        }
        hasher.finalize().to_hex().to_string()
    }

    /// Each feature's share of the fall in impurity, averaged over the trees that have any. In a
    /// booster a tree counts for as much as it lowers the impurity.
    pub fn feature_importances(&self) -> Vec<f64> {
        let mut shares = vec![0.0; self.features()];
        for (falls, weight) in self.map_trees(|tree| tree.impurity_falls(&self.schema)) {
            let total =
                if self.sum.is_some() { weight } else { falls.iter().map(|own| own.1).sum() };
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
        Ok(TreeTable::without_values(self.tree_at(index)?, &self.schema, |node, channels| {
            take(node, channels.iter().map(|own| (own.index as usize, own.value)).collect());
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
