//! Reads a table as `woodlot fit` does, and fits nothing. benchmarks/tables.py times it.
//!
//!     cargo run --release -p woodlot-table --example read TABLE TARGET

use woodlot_table::{Options, Plan, Reader};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [path, _] = &arguments[..] else { return Err("give a table and its target".into()) };
    let mut reader = Reader::open(path.as_ref(), &arguments[1..], &Options::default())?;
    let targets = reader.find(&arguments[1..])?;
    let features = reader.columns().into_iter().filter(|column| !targets.contains(column));
    let features = features.map(|column| (column, None)).collect();
    let targets = targets.into_iter().map(|column| (column, None)).collect();
    let table = reader.learn(&Plan { features, targets, ..Plan::default() })?;
    println!("{} {}", table.features.rows, table.summaries.len());
    Ok(())
}
