//! How a booster turns its trees into a prediction: it adds them to a baseline, and applies a link.

use serde::{Deserialize, Serialize};

use crate::numeric::elementary::{chances, exp};

/// What turns a row's scores into its prediction. kernels/predict/predict.cu has them in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Link {
    /// The score is the prediction.
    Identity,
    /// The score is its logarithm.
    Exp,
    /// The one score is the log-odds of the second of two classes.
    Logistic,
    /// The one score is half of that.
    DoubleLogistic,
    /// Each class has a score.
    Softmax,
}

/// The trees take turns at the scores: each round adds one tree to each.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Sum {
    /// Where each score starts.
    pub baseline: Vec<f64>,
    pub link: Link,
    /// The number of classes; empty for regression.
    pub classes: Vec<u32>,
    /// Whether infinity counts as a value, and not as an error.
    pub takes_infinity: bool,
}

impl Sum {
    pub fn scores(&self) -> usize {
        self.baseline.len()
    }

    /// The numbers predicted for a row.
    pub fn width(&self) -> usize {
        self.classes.first().map_or(self.scores(), |&classes| classes as usize)
    }

    /// Whether its parts fit one another.
    pub fn is_whole(&self) -> bool {
        let fits = match (self.link, &self.classes[..]) {
            (Link::Identity | Link::Exp, []) | (Link::Logistic | Link::DoubleLogistic, [2]) => 1,
            (Link::Softmax, &[classes]) if classes > 0 => classes as usize,
            _ => return false,
        };
        self.scores() == fits && self.baseline.iter().all(|score| score.is_finite())
    }

    /// Turns the scores at the start of a row of [`Sum::width`] numbers into its prediction.
    #[inline]
    pub fn apply_link(&self, row: &mut [f64]) {
        match self.link {
            Link::Identity => {}
            Link::Exp => row[0] = exp(row[0]),
            Link::Logistic => row.copy_from_slice(&chances(row[0])),
            Link::DoubleLogistic => row.copy_from_slice(&chances(2.0 * row[0])),
            Link::Softmax => {
                let top = row.iter().fold(row[0], |top, &own| if own > top { own } else { top });
                row.iter_mut().for_each(|own| *own = exp(*own - top));
                let total = row.iter().fold(0.0, |total, own| total + own);
                row.iter_mut().for_each(|own| *own /= total);
            }
        }
    }
}
