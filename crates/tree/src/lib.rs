//! Exact CART decision trees, forests and gradient boosting, the same bit for bit on a GPU or a CPU.
//!
//! A [`Dataset`] joins a [`Matrix`] of features to its targets. [`Params`] says which model to grow
//! and [`Options`] where to grow it: only the first can change the result. [`fit`] returns a
//! [`Model`], which predicts, saves and loads. [`boost`] does the same for [`BoostParams`]. An
//! [`Explainer`] gives a model's SHAP values, and [`Quantiles`] a forest's prediction intervals.
//!
//! ```
//! use woodlot_tree::{Criterion, Dataset, Matrix, Model, Options, Params, fit};
//!
//! // Two features a row. The label says whether the first is the larger.
//! let cells: Vec<f32> = (0..400).flat_map(|i| [(i % 20) as f32, (i / 20) as f32]).collect();
//! let labels: Vec<u32> = cells.chunks(2).map(|row| u32::from(row[0] > row[1])).collect();
//! let data = Dataset::classification(Matrix::from_rows(&cells, 2)?, &labels)?;
//!
//! let mut params = Params::random_forest(Criterion::Gini, 50);
//! params.seed = 7;
//! let model = fit(&data, &params, &Options::default())?.model;
//!
//! let new = Matrix::from_rows(&[15.0f32, 3.0, 2.0, 18.0], 2)?;
//! let prediction = model.predict(&new, &Options::default())?;
//! assert_eq!(model.most_likely(&prediction.values), [1, 0]);
//!
//! let folder = tempfile::tempdir()?;
//! let path = folder.path().join("larger.woodlot");
//! model.save(&path)?;
//! assert_eq!(Model::load(&path)?.fingerprint(), model.fingerprint());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

// Each module uses only those before it in this list: error, numeric, runtime, data, model, train,
// predict, quantiles, explain.
mod data;
mod error;
mod explain;
mod model;
mod numeric;
mod predict;
mod quantiles;
mod runtime;
mod train;

pub use data::bootstrap::Bootstrap;
pub use data::dataset::Dataset;
pub use data::dense::{Dtype, Element};
pub use data::limits::{MAX_CLASSES, MAX_FEATURES, MAX_MAGNITUDE, MAX_ROWS};
pub use data::matrix::Matrix;
pub use data::ranked::RankedData;
pub use error::{Error, Result};
pub use explain::Explainer;
pub use model::{Criterion, Metadata, Model, PruningPath, TreeTable};
pub use predict::{Paths, Prediction};
pub use quantiles::Quantiles;
pub use runtime::options::{Device, Launch, Options, Progress};
pub use runtime::stopwatch::Phase;
pub use train::boost::fit::{boost, boost_with};
pub use train::boost::job::Extras;
pub use train::boost::params::{BoostParams, EarlyStopping, Histogram, Loss};
pub use train::boost::record::History;
pub use train::cart::fit::{Fit, fit};
pub use train::cart::params::{Forest, MaxFeatures, Params, Splitter};
pub use woodlot_gpu::Error as GpuError;
// These serve woodlot's other crates, and may change in any release.
#[doc(hidden)]
pub use {
    data::class_weights::{ClassWeights, pairwise_sum, with_class_weights},
    explain::ForeignTree,
    model::Link,
    train::boost::sample::held_out,
    train::cart::job::{check_size, check_values},
    train::cart::size_estimate::SizeEstimate,
};
