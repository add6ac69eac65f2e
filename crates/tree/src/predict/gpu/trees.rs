//! A model's trees on a GPU.

use std::sync::Arc;

use woodlot_gpu::{Buffer, Gpu, Stream};

use super::args::TreeView;
use crate::error::Result;
use crate::model::{Model, Node, Tree};
use crate::runtime::budget::trim;
use crate::runtime::threads::try_each;

/// A model's trees, which stay on the first GPU that predicts with them until the model is dropped.
/// They stay only if they take at most a quarter of that prediction's budget.
struct Resident(Option<Loaded>);

impl Drop for Resident {
    fn drop(&mut self) {
        if let Some(gpu) = self.0.take().map(|loaded| loaded.gpu) {
            // There is no one to tell of a failure, and the memory stays ours to reuse.
            drop(trim(gpu));
        }
    }
}

pub(super) fn resident(model: &Model) -> Option<&Loaded> {
    model.cache.get()?.downcast_ref::<Resident>()?.0.as_ref()
}

pub(in crate::predict) fn is_resident(model: &Model) -> bool {
    resident(model).is_some()
}

/// If another thread gets there first, its copy serves.
pub(super) fn make_resident(gpu: &'static Gpu, model: &Model) -> Result<()> {
    let loaded = Loaded::new(&gpu.stream()?, &model.trees)?;
    drop(model.cache.set(Box::new(Resident(Some(loaded)))));
    Ok(())
}

/// Some trees on the device.
pub(super) struct Loaded {
    pub gpu: &'static Gpu,
    pub views: Buffer<TreeView>,
    _storage: (Buffer<Node>, Buffer<f64>),
}

impl Loaded {
    pub fn new(stream: &Stream, trees: &[Arc<Tree>]) -> Result<Self> {
        let nodes = stream.alloc(trees.iter().map(|tree| tree.nodes.len()).sum())?;
        let details = stream.alloc(trees.iter().map(|tree| tree.details.len()).sum())?;
        let first = TreeView { nodes: nodes.ptr(), details: details.ptr() };
        let views = trees.iter().scan(first, |next, tree| {
            let (nodes, details) =
                (next.nodes.add(tree.nodes.len()), next.details.add(tree.details.len()));
            Some(std::mem::replace(next, TreeView { nodes, details }))
        });
        let views: Vec<TreeView> = views.collect();
        // SAFETY: each view points at room for its own tree.
        try_each(trees.iter().zip(&views), |(tree, view)| unsafe {
            stream.upload(&tree.nodes, view.nodes)?;
            Ok(stream.upload(&tree.details, view.details)?)
        })?;
        let views = stream.to_device(&views)?;
        stream.synchronize()?;
        Ok(Self { gpu: stream.gpu(), views, _storage: (nodes, details) })
    }
}
