//! `--class-weight`: from the classes' names to a weight for each row.

use anyhow::{Result, ensure};
use woodlot_table::{listed, quoted};
use woodlot_tree::{ClassWeights, with_class_weights};

use super::task::Targets;

#[derive(Clone, PartialEq)]
pub enum ClassWeight {
    /// Every class weighs 1, which a search may compare with the others.
    None,
    Balanced,
    /// Balanced within each tree's own draw.
    EachTree,
    /// For a class, which may be written `TARGET:CLASS`.
    Given(String, f64),
}

impl ClassWeight {
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        match (text, text.rsplit_once('=').map(|(class, weight)| (class, weight.parse::<f64>()))) {
            ("none", _) => Ok(Self::None),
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
    truth: &Targets,
    targets: &[String],
    is_forest: bool,
    weights: &mut Option<Vec<f64>>,
) -> Result<()> {
    let (Targets::Labels { labels, names }, [_, ..]) = (truth, rules) else { return Ok(()) };
    if rules == [ClassWeight::None] {
        return Ok(());
    }
    let mut factors: Vec<Vec<f64>> = names.iter().map(|own| vec![1.0; own.len()]).collect();
    for rule in rules {
        let ClassWeight::Given(class, weight) = rule else {
            ensure!(
                rules.len() == 1,
                "a balanced --class-weight goes with no other, and nor does none"
            );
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
        ensure!(
            is_known,
            "--class-weight names {}; the classes are {}",
            quoted(class),
            listed(&names.concat())
        );
    }
    let rule = |factors| match rules[0] {
        ClassWeight::Given(..) => ClassWeights::Given(factors),
        _ => ClassWeights::Balanced { by_weight: is_forest },
    };
    let rules: Vec<_> = factors.into_iter().map(rule).collect();
    *weights = Some(with_class_weights(labels, &rules, weights.as_deref())?);
    Ok(())
}
