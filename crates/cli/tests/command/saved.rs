//! A model that the first release saved. It is never written again: every release must read it.

use woodlot_tree::Model;

use super::*;

/// Its options were `--target y --trees 3 --bootstrap false --max-features all --na -9`.
const TABLE: &str = include_str!("data/format-1.csv");

#[test]
fn a_model_of_format_1_keeps_its_columns_and_predicts_what_it_did() {
    let desk = Desk::with(TABLE);
    std::fs::write(desk.path("old"), include_bytes!("data/format-1.model")).unwrap();
    let targets: Vec<_> = TABLE.lines().map(|line| line.rsplit(',').next().unwrap()).collect();
    assert_eq!(Vec::from_iter(desk.run("predict old table.csv").lines()), targets);

    // Only the saved order tells which day this is.
    desk.write("new.csv", "town,day,at,open,size\nBath,02/03/2020,09:00,no,1\n");
    assert_eq!(desk.run("predict old new.csv"), "y\nday\n");

    let summary = desk.run("show old");
    assert_has(&summary, "2 values from 2020-02-13 to 2020-03-01, written day first");
    assert_has(field(&summary, "Fingerprint"), "d4ea11661d9d7b4310f2bc541c33149c94f7dc25364c64bb");
    assert_has(&desk.run("show old --tree 2"), "day >= 2020-03-01");

    // More trees read their dates as the first ones do.
    desk.fit("--target y --trees 5 --warm-start old");
    assert_eq!(
        desk.model().metadata.columns,
        Model::load(desk.path("old")).unwrap().metadata.columns
    );
    assert_eq!(Vec::from_iter(desk.run("predict model table.csv").lines()), targets);
}
