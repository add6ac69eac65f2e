//! Sums the operations by the kind of work that their names suggest.

use super::estimate::{Estimate, total};
use super::labels::parts;
use super::names::without_parameters;
use super::rows::{Kind, Row, sum};
use serde::Serialize;
use std::collections::BTreeSet;

/// A kernel is of the first category that has a part of its name. A `*` stands for any other letters.
const CATEGORIES: [(&str, &[&str]); 8] = [
    ("communication", &["nccl"]),
    ("attention", &["attention", "attn", "flash", "fmha*", "sdpa"]),
    ("optimiser", &["adam*", "adagrad", "sgd", "lamb", "optimizer"]),
    (
        "convolutions",
        &["conv", "conv1d", "conv2d", "conv3d", "convol*", "fprop", "dgrad", "wgrad", "winograd"],
    ),
    ("matrix products", &["*gemm*", "*gemv*", "nvjet", "matmul", "mm", "bmm", "addmm", "kreduce"]),
    ("copies", &["copy", "memcpy*", "memset*", "transpose"]),
    (
        "reductions",
        &[
            "reduce",
            "reduction",
            "norm",
            "layernorm",
            "softmax",
            "soft",
            "moments",
            "gamma",
            "scan",
            "red",
        ],
    ),
    ("elementwise", &["elementwise", "pointwise", "dropout", "poi"]),
];
const COPIES: &str = "copies";
const OTHER: &str = "other";
/// A category has joules if the bounds within it leave no more doubt than this part of it.
const MINOR: f64 = 0.15;

/// All operations of one category.
#[derive(Clone, Debug, Serialize)]
pub(super) struct CategoryRow {
    pub name: &'static str,
    pub calls: u64,
    pub seconds: f64,
    /// One of these two is given, if there are joules at all. A category that is largely in a group
    /// with another has only bounds.
    pub joules: Option<Estimate>,
    pub bounds: Option<[f64; 2]>,
}

pub(super) fn category(kind: Kind, name: &str) -> &'static str {
    if kind != Kind::Kernel {
        return COPIES;
    }
    let name = without_parameters(name);
    // PyTorch's optimisers update many tensors in one launch, and little else does.
    if name.contains("multi_tensor_apply") {
        return "optimiser";
    }
    let parts = parts(name);
    let has = |pattern: &&str| {
        parts.iter().any(|part| match (pattern.starts_with('*'), pattern.ends_with('*')) {
            (true, _) => part.contains(pattern.trim_matches('*')),
            (_, true) => part.starts_with(pattern.trim_matches('*')),
            _ => part == pattern,
        })
    };
    CATEGORIES.iter().find(|(_, patterns)| patterns.iter().any(has)).map_or(OTHER, |own| own.0)
}

/// Those that the `rows` have, longest first.
pub(super) fn categories(rows: &[Row]) -> Vec<CategoryRow> {
    let operations = || rows.iter().flat_map(Row::with_members);
    let names = BTreeSet::from_iter(operations().filter_map(|row| row.category));
    let mut categories = Vec::from_iter(names.into_iter().map(|name| {
        let own = || operations().filter(|row| row.category == Some(name));
        let shares = Vec::from_iter(rows.iter().filter_map(|row| share(row, name)));
        let joules = total(shares.iter().map(|own| own.0));
        let bounded = total(shares.iter().filter(|own| !own.1).map(|own| own.0));
        let is_whole =
            joules.zip(bounded).is_none_or(|(all, own)| own.margin() <= MINOR * all.value);
        CategoryRow {
            name,
            calls: sum(own().map(|row| row.calls)),
            seconds: own().map(|row| row.seconds).sum(),
            joules: joules.filter(|_| is_whole),
            bounds: joules.filter(|_| !is_whole).map(|joules| [joules.low, joules.high]),
        }
    }));
    categories.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
    categories
}

/// If `row` has any of a category: its joules in that, and whether they are all that it has.
fn share(row: &Row, category: &str) -> Option<(Option<Estimate>, bool)> {
    let (own, others): (Vec<&Row>, Vec<&Row>) =
        row.members.iter().partition(|member| member.category == Some(category));
    if own.is_empty() || others.is_empty() {
        return (row.category == Some(category) || !own.is_empty()).then_some((row.joules, true));
    }
    let bound = |rows: &[&Row], end: usize| {
        rows.iter().map(|row| Some(row.bounds?[end])).sum::<Option<f64>>()
    };
    let bounds = row.joules.and_then(|all| {
        let low = bound(&own, 0)?.max(all.low - bound(&others, 1)?);
        let high = bound(&own, 1)?.min(all.high - bound(&others, 0)?).max(low);
        Some(Estimate { value: low.midpoint(high), low, high })
    });
    Some((bounds, false))
}
