//! Class weights, worked out in Python's order so that the models agree bit for bit.

use anyhow::{Result, bail, ensure};
use woodlot_table::{listed, quoted};

use super::task::Known;

#[derive(Clone, PartialEq)]
pub enum ClassWeight {
    Balanced,
    /// Balanced within each tree's own draw.
    EachTree,
    /// For a class, which may be written `TARGET:CLASS`.
    Given(String, f64),
}

impl ClassWeight {
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        match (text, text.rsplit_once('=').map(|(class, weight)| (class, weight.parse::<f64>()))) {
            ("balanced", _) => Ok(Self::Balanced),
            ("balanced-subsample" | "balanced_subsample", _) => Ok(Self::EachTree),
            (_, Some((class, Ok(weight)))) if weight >= 0.0 && weight.is_finite() => {
                Ok(Self::Given(class.into(), weight))
            }
            _ => {
                Err("give balanced, balanced-subsample, or a class and its weight, as in late=2.5")
            }
        }
    }
}

/// Multiplies each row's weight by those of its classes. Balancing evens out the classes' rows or,
/// in a forest, their weights.
pub fn apply(
    rules: &[ClassWeight],
    known: &Known,
    targets: &[String],
    is_forest: bool,
    weights: &mut Option<Vec<f64>>,
) -> Result<()> {
    let (Known::Labels { labels, names }, [_, ..]) = (known, rules) else { return Ok(()) };
    let own_labels = |output| labels[output..].iter().step_by(names.len()).map(|&l| l as usize);
    let weights = weights.get_or_insert_with(|| vec![1.0; labels.len() / names.len()]);
    let mut factors: Vec<Vec<f64>> = names.iter().map(|own| vec![1.0; own.len()]).collect();
    for rule in rules {
        let ClassWeight::Given(class, weight) = rule else {
            ensure!(rules.len() == 1, "a balanced --class-weight goes with no other");
            for (output, factors) in factors.iter_mut().enumerate() {
                let mut totals = vec![0.0; factors.len()];
                for (label, &weight) in own_labels(output).zip(weights.iter()) {
                    totals[label] += if is_forest { weight } else { 1.0 };
                }
                let (all, classes) = (sum(&totals), totals.len() as f64);
                let factor = |&own: &f64| all / (classes * if own > 0.0 { own } else { 1.0 });
                *factors = totals.iter().map(factor).collect();
            }
            continue;
        };
        let mut is_known = false;
        for ((names, target), factors) in names.iter().zip(targets).zip(&mut factors) {
            let bare = class.strip_prefix(target).and_then(|rest| rest.strip_prefix(':'));
            if let Some(label) =
                names.iter().position(|name| name == class || Some(&**name) == bare)
            {
                (factors[label], is_known) = (*weight, true);
            }
        }
        if !is_known {
            bail!(
                "--class-weight names {}; the classes are {}",
                quoted(class),
                listed(&names.concat())
            );
        }
    }
    for (output, factors) in factors.iter().enumerate() {
        weights.iter_mut().zip(own_labels(output)).for_each(|(weight, l)| *weight *= factors[l]);
    }
    Ok(())
}

/// Adds in NumPy's order: by halves, down to runs that are added in eight lanes.
pub fn sum(values: &[f64]) -> f64 {
    if values.len() > 128 {
        let (first, second) = values.split_at(values.len() / 16 * 8);
        return sum(first) + sum(second);
    }
    let (eights, rest) = values.as_chunks::<8>();
    let lane = |at: usize| eights.iter().fold(0.0, |sum, eight| sum + eight[at]);
    let half = |at: usize| (lane(at) + lane(at + 1)) + (lane(at + 2) + lane(at + 3));
    rest.iter().fold(half(0) + half(4), |sum, value| sum + value)
}
