//! A model that the first release saved. It is never written again: every release must read it.

use super::*;

/// Its options were `--target y --trees 3 --bootstrap false --max-features all --na -9`.
const TABLE: &str = include_str!("data/format-1.csv");

#[test]
fn a_model_of_format_1_keeps_its_columns_and_the_same_fit_still_gives_it() {
    let desk = Desk::with(TABLE);
    std::fs::write(desk.path("old"), include_bytes!("data/format-1.model")).unwrap();
    let targets: Vec<_> = TABLE.lines().map(|line| line.rsplit(',').next().unwrap()).collect();
    assert_eq!(Vec::from_iter(desk.run("predict old table.csv").lines()), targets);

    // Only the saved order tells which day this is.
    desk.write("new.csv", "town,day,at,open,size\nBath,02/03/2020,09:00,no,1\n");
    assert_eq!(desk.run("predict old new.csv"), "y\nday\n");

    desk.fit("--target y --trees 3 --bootstrap false --max-features all --na -9");
    for view in ["", "--json", "--tree 2"] {
        assert_eq!(desk.run(&format!("show old {view}")), desk.run(&format!("show model {view}")));
    }
}
