//! Writes a model as an ONNX graph that takes a table's own columns: text, numbers and dates.
//!
//! This serves woodlot's command and Python package, and may change in any release. The graph makes
//! the features (`columns`), sends them down the `trees`, and turns the sums into its `outputs`.
//! docs/exporting.md has the inputs and outputs.

mod columns;
mod graph;
mod outputs;
mod proto;
mod trees;

use std::collections::HashSet;

use prost::Message;
use woodlot_memory::{Reserve, grow};
use woodlot_table::{Encoding, Encodings};
use woodlot_tree::{Error, Model, Result};

use graph::{Graph, MACHINE_LEARNING};
pub use outputs::Labels;
use proto::{OperatorSet, Type, ValueInfo};
use trees::{NUDGE, Trees};

/// The most that protobuf holds.
const MAX_BYTES: usize = i32::MAX as usize;

/// The fewest bytes that a node takes in the file, and about the most that it takes in memory.
const NODE_BYTES: [usize; 2] = [28, 256];

/// The bytes of the file. `names` are those of the columns, or empty, and `labels` those of each output
/// of a classifier. `goes_on` is told how many trees are done, and can stop the work.
pub fn export(
    model: &Model,
    (encodings, names): (&Encodings, &[String]),
    labels: Vec<Labels>,
    goes_on: &dyn Fn(usize) -> bool,
) -> Result<Vec<u8>> {
    check_size(NODE_BYTES[0] * model.nodes())?;
    let exportable = encodings.check_exportable(&model.params().categorical, names);
    exportable.map_err(|cause| Error::Invalid(cause.to_string()))?;
    let words = encodings.features.iter().filter_map(Encoding::codes).sum::<usize>();
    let reserve = Reserve::new(NODE_BYTES[1] * (model.nodes() + words + 16 * model.features()))?;
    let trees = Trees::new(model, (encodings, names), &|done| {
        reserve.alarm.check()?;
        if goes_on(done) { Ok(()) } else { Err(Error::Stopped) }
    })?;

    let is_matrix = names.is_empty() && *encodings == Encodings::numbers(model.features());
    let inputs = match names {
        _ if is_matrix => vec!["X".into()],
        [] => (0..encodings.features.len()).map(|column| format!("x{column}")).collect(),
        _ => names.to_vec(),
    };
    let mut seen = HashSet::from([""]);
    if let Some(name) = inputs.iter().find(|name| !seen.insert(name)) {
        return Err(Error::Invalid(format!(
            "each ONNX input needs a name of its own, not {name:?}"
        )));
    }
    let graph = Graph::new(&inputs);
    let mut parts = Vec::new();
    match is_matrix {
        true => parts.push(inputs[0].clone()),
        false => parts.extend(
            columns::features(&graph, encodings, &inputs).iter().map(|own| graph.as_column(own)),
        ),
    }
    for &at in &trees.copied {
        let own = if is_matrix { graph.columns(&parts[0], at..at + 1) } else { parts[at].clone() };
        parts.push(graph.by(
            &graph.cast(&graph.cast(&own, Type::Float), Type::Double),
            "Mul",
            NUDGE,
        ));
    }
    let x = graph.side_by_side(&Vec::from_iter(parts.iter().map(String::as_str)));
    if is_matrix {
        graph.input(ValueInfo::new(
            &inputs[0],
            Type::Double,
            Some(model.features()),
            "NaN is missing.",
        ));
    }
    let sums = graph.with("TreeEnsembleRegressor", &[&x], trees.into_attributes(model));
    outputs::declare(&graph, model, &sums, labels);

    let operators = |domain: &str, version| OperatorSet { domain: domain.into(), version };
    let has_text = (0..encodings.features.len()).any(|at| encodings.lookup(at).is_some());
    let whole = proto::Model {
        ir_version: if has_text { 9 } else { 8 },
        producer_name: "woodlot".into(),
        producer_version: env!("CARGO_PKG_VERSION").into(),
        graph: Some(graph.finish()),
        opset_import: vec![
            operators("", if has_text { 20 } else { 16 }),
            operators(MACHINE_LEARNING, 3),
        ],
    };
    let (length, mut bytes) = (whole.encoded_len(), Vec::new());
    check_size(length)?;
    grow(&mut bytes, length)?;
    whole.encode(&mut bytes).map_err(|cause| Error::Invalid(cause.to_string()))?;
    Ok(bytes)
}

fn check_size(bytes: usize) -> Result<()> {
    if bytes <= MAX_BYTES {
        return Ok(());
    }
    Err(Error::Invalid(
        "an ONNX file holds at most 2 GiB, and this model needs more; fit fewer or smaller trees"
            .into(),
    ))
}
