//! What is odd about a table, though it can be fitted.

use woodlot_table::{Summary, Target, listed, quoted};
use woodlot_tree::Metadata;

use crate::report::count;

/// The most warnings of one kind.
const WARNED_COLUMNS: usize = 5;

/// With no more classes than this, few rows to a class just mean a small table.
const FEW_CLASSES: usize = 20;

pub fn of_columns(features: &[Summary], targets: &[Target]) -> Vec<String> {
    let own = features.iter().filter_map(|feature| feature.warning.clone());
    let mut warnings: Vec<_> = own.take(WARNED_COLUMNS).collect();
    let ids = features.iter().filter(|feature| feature.looks_like_id);
    if let ids @ [_, others @ ..] = &ids.map(|feature| &feature.name).collect::<Vec<_>>()[..] {
        let what = if others.is_empty() { "looks like an id" } else { "look like ids" };
        warnings.push(format!(
            "{} {what}, which a model can only learn by heart; --drop COLUMN leaves a column out",
            listed(ids)
        ));
    }
    let classes = targets.iter().map(|own| (&own.name, "classes", own.lookalikes()));
    let categories = features.iter().map(|own| (&own.name, "categories", own.lookalikes.clone()));
    let lookalikes = classes.chain(categories).filter_map(|(name, what, pair)| {
        let ([first, second], name) = (pair?.map(|value| quoted(&value)), quoted(name));
        Some(format!(
            "{first} and {second} are two {what} of {name}; if they are one, spell them alike"
        ))
    });
    warnings.extend(lookalikes.take(WARNED_COLUMNS));
    warnings
}

pub fn of_classes(metadata: &Metadata, rows: usize) -> impl Iterator<Item = String> {
    let targets = metadata.output_names.iter().zip(&metadata.class_names);
    let warning = move |(name, classes): (&String, &Vec<String>)| match &classes[..] {
        [only] => Some(format!(
            "{} is {} in every row, so there is nothing to learn",
            quoted(name),
            quoted(only)
        )),
        _ if classes.len() > FEW_CLASSES.max(rows / 2) => Some(format!(
            "{} has {} in {}; if it holds amounts or dates, write them as plain numbers",
            quoted(name),
            count(classes.len(), "class"),
            count(rows, "row")
        )),
        _ => None,
    };
    targets.filter_map(warning).take(WARNED_COLUMNS)
}
