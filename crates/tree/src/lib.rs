//! Exact CART decision trees and forests, the same bit for bit on a GPU or a CPU.
//!
//! A [`Dataset`] joins a [`Matrix`] of features to its targets. [`Params`] says which model to grow
//! and [`Options`] where to grow it: only the first can change the result. [`fit`] returns a
//! [`Model`], which predicts, saves and loads.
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

mod cpu;
mod dataset;
mod dense;
mod device;
mod error;
mod finish;
mod fit;
mod fixed;
mod gpu;
mod job;
mod matrix;
mod model;
mod options;
mod params;
mod predict;
mod projection;
mod random;
mod sample;
mod sparse;
mod turns;
mod wide;

pub use dataset::{Dataset, MAX_CLASSES, MAX_FEATURES, MAX_MAGNITUDE, MAX_ROWS};
pub use device::Device;
pub use error::{Error, Result};
pub use fit::{Fit, Phase, fit};
#[doc(hidden)]
pub use job::check_size;
pub use matrix::{Dtype, Element, Matrix};
pub use model::{Metadata, Model, PruningPath, TreeTable};
pub use options::{Launch, Options, Progress};
pub use params::{Criterion, Forest, MaxFeatures, Params, Splitter};
pub use predict::{Paths, Prediction};
#[doc(hidden)]
pub use projection::Projection;
pub use sample::Bootstrap;
pub use woodlot_gpu::Error as GpuError;
