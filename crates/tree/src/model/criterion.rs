//! The criteria, and the impurity that each stands for.
//!
//! A new one gets its entry here and a score for each device: see docs/architecture.md.

use std::f64::consts::LN_2;

use serde::{Deserialize, Serialize};

use crate::numeric::fixed::{NEAR_MEAN, log2, poisson_near_mean};

/// How a criterion measures a node.
#[derive(Clone, Copy)]
enum Impurity {
    /// The sum over the classes of this function of a class's fraction.
    OfClasses(fn(f64) -> f64),
    /// The mean over the rows of this function of a target and the node's prediction.
    OfLoss(fn(f64, f64) -> f64),
}
use Impurity::{OfClasses, OfLoss};

macro_rules! criteria {
    ($($(#[$about:meta])* $variant:ident = $name:literal, $impurity:expr;)+) => {
        /// The impurity that each split lowers as far as it can.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
        #[non_exhaustive]
        pub enum Criterion {
            $($(#[$about])* #[serde(rename = $name)] $variant,)+
        }

        impl Criterion {
            /// Every criterion.
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            /// Its name in scikit-learn, and in a model file.
            pub fn name(self) -> &'static str {
                [$($name),+][self as usize]
            }

            #[inline]
            fn impurity(self) -> Impurity {
                match self {
                    $(Self::$variant => $impurity,)+
                }
            }
        }
    };
}

criteria! {
    /// The chance that two rows differ in class.
    Gini = "gini", OfClasses(|p| p * (1.0 - p));
    /// Shannon entropy in bits, also called log loss.
    #[serde(alias = "log_loss")]
    Entropy = "entropy", OfClasses(|p| -p * log2(p.max(f64::MIN_POSITIVE)));
    /// Variance. Leaves predict their mean.
    SquaredError = "squared_error", OfLoss(|y, mean| (y - mean) * (y - mean));
    /// Half the Poisson deviance, for targets that are not negative. Leaves predict their mean.
    Poisson = "poisson", OfLoss(half_poisson_deviance);
    /// Mean distance from the median, which leaves predict. Runs on the CPU only.
    AbsoluteError = "absolute_error", OfLoss(|y, median| (y - median).abs());
}

fn half_poisson_deviance(y: f64, mean: f64) -> f64 {
    if y == 0.0 {
        mean
    } else if (y - mean).abs() < mean * NEAR_MEAN {
        mean * poisson_near_mean((y - mean) / mean)
    } else {
        (y * log2((y / mean).clamp(f64::MIN_POSITIVE, f64::MAX)) * LN_2 - (y - mean)).max(0.0)
    }
}

impl Criterion {
    /// Whether this criterion takes labels rather than values.
    pub fn classifies(self) -> bool {
        matches!(self.impurity(), OfClasses(_))
    }

    /// What a class with this fraction of a node adds to its impurity. Zero for a regression.
    #[inline]
    pub(crate) fn class_term(self, fraction: f64) -> f64 {
        if let OfClasses(term) = self.impurity() { term(fraction) } else { 0.0 }
    }

    /// A regression's loss for predicting `prediction` where the target is `y`. Zero for classes.
    #[inline]
    pub(crate) fn loss(self, y: f64, prediction: f64) -> f64 {
        if let OfLoss(loss) = self.impurity() { loss(y, prediction) } else { 0.0 }
    }
}
