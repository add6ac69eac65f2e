//! Flags give the library's parameters.

use serde_json::json;
use woodlot_tree::{Criterion, Dataset, Matrix, Options, Params};

use super::*;

#[test]
fn each_flag_sets_its_parameter() {
    let desk = Desk::with(&table_of(|x| x / 40));
    for (flags, expected) in [
        (
            "--estimator extra-trees",
            json!({ "splitter": "random", "bootstrap": false, "trees": 100 }),
        ),
        (
            "--estimator extra-tree",
            json!({ "splitter": "random", "max_features": "sqrt", "trees": null }),
        ),
        (
            "--estimator decision-tree --splitter random",
            json!({ "splitter": "random", "max_features": "all" }),
        ),
        (
            "--criterion absolute_error --bootstrap false",
            json!({ "criterion": "absolute_error", "bootstrap": false }),
        ),
        (
            "--max-features 1 --max-samples 0.5",
            json!({ "max_features": { "count": 1 }, "max_samples": 30 }),
        ),
        (
            "--max-features 1.0 --max-samples 7",
            json!({ "max_features": { "fraction": 1.0 }, "max_samples": 7 }),
        ),
        (
            "--min-samples-leaf 0.11 --min-samples-split 0.01",
            json!({ "min_samples_leaf": 7, "min_samples_split": 2 }),
        ),
        ("--max-depth 3 --max-leaf-nodes 5", json!({ "max_depth": 3, "max_leaf_nodes": 5 })),
        (
            "--ccp-alpha 0.1 --min-impurity-decrease 0.2",
            json!({ "ccp_alpha": 0.1, "min_impurity_decrease": 0.2 }),
        ),
        ("--min-weight-fraction-leaf 0.3", json!({ "min_weight_fraction_leaf": 0.3 })),
        (
            "--decreasing noise --skip-constant-features",
            json!({ "monotonic": [0, -1], "skip_constant_features": true }),
        ),
        (
            "--class-weight balanced-subsample --memory-limit 1.5GiB --threads 1",
            json!({ "balance_classes": true }),
        ),
    ] {
        let report = parsed(&desk.fit(&format!("--target y --json {flags}")));
        for (name, value) in expected.as_object().unwrap() {
            assert_eq!(&report["parameters"][name], value, "{flags}");
        }
    }
}

#[test]
fn weights_of_rows_and_classes_multiply() {
    let desk = Desk::with("x,w,id,y\n1,2,a,no\n2,1,b,yes\n3,,c,\n3,5,d,no\n4,1,e,no\n");
    for (flags, weights) in [
        ("", [2.0, 1.0, 5.0, 1.0]),
        ("--class-weight yes=3 --class-weight y:no=0.5", [1.0, 3.0, 2.5, 0.5]),
        ("--class-weight balanced", [2.0 * (9.0 / 16.0), 4.5, 5.0 * (9.0 / 16.0), 9.0 / 16.0]),
    ] {
        desk.fit(&format!("--target y --weights w --drop id --trees 20 {flags}"));
        let x = Matrix::from_rows(&[1.0f32, 2.0, 3.0, 4.0], 1).unwrap();
        let data =
            Dataset::classification(x, &[0, 1, 0, 0]).unwrap().with_weights(&weights).unwrap();
        let params = Params::random_forest(Criterion::Gini, 20);
        let expected = woodlot_tree::fit(&data, &params, &Options::default()).unwrap().model;
        assert_eq!(desk.model().fingerprint(), expected.fingerprint(), "{flags}");
    }
}

#[test]
fn a_warm_start_gives_the_forest_that_is_grown_at_once() {
    let desk = Desk::with(&table_of(|x| x * x));
    let whole = desk.fit("--target y --trees 5");
    desk.fit("--target y --trees 2");
    let grown = desk.fit("--target y --trees 5 --warm-start model");
    assert_eq!(field(&grown, "Fingerprint"), field(&whole, "Fingerprint"));
    let again = "fit table.csv --target y --output model --warm-start model";
    desk.refuses(&format!("{again} --trees 5"), "has 5 trees already");
    desk.refuses(&format!("{again} --text noise"), "which model reads as a number column");
    desk.refuses(&format!("{again} --estimator extra-trees"), "keeps the --estimator");
    desk.refuses(&format!("{again} --estimator decision-tree"), "is for forests");
    desk.refuses(&format!("{again} --criterion gini"), "--criterion and --warm-start disagree");
}

#[test]
fn a_warm_start_keeps_the_parameters_that_are_not_given() {
    let desk = Desk::with(&table_of(|x| x * x % 7));
    for flags in [
        "--task regression --max-depth 2 --seed 7 --increasing x --min-samples-leaf 3",
        "--estimator extra-trees --bootstrap --max-samples 0.5 --class-weight balanced-subsample",
    ] {
        let whole = desk.fit(&format!("--target y --trees 5 {flags}"));
        desk.fit(&format!("--target y --trees 2 {flags}"));
        let grown = desk.fit("--target y --trees 5 --warm-start model");
        assert_eq!(field(&grown, "Fingerprint"), field(&whole, "Fingerprint"), "{flags}");
    }
    desk.fit("--target y --trees 6 --warm-start model --max-depth 4");
    assert_eq!(desk.model().params().max_depth, Some(4));
}

#[test]
fn a_warm_start_refuses_another_target() {
    let desk = Desk::with("x,qty,price\n1,2.5,3.5\n2,4.5,5.5\n");
    desk.fit("--target qty --drop price --trees 2");
    let other = "fit table.csv --target price --drop qty --output model --warm-start model";
    desk.refuses(other, "model predicts \"qty\", and --warm-start needs the same --target");
}

#[test]
fn only_a_column_with_an_order_can_be_monotonic() {
    let desk = Desk::with(
        "size,member,vip,day,y\nsmall,no,N,2020-01-01,0.5\nlarge,yes,Y,2020-01-02,1.5\n",
    );
    desk.fit("--target y --trees 1 --increasing member,vip --decreasing day");
    desk.refuses("fit table.csv --target y --output model --decreasing size", "\"size\" is text");
}

#[test]
fn flags_that_do_not_go_together_are_named() {
    let desk = Desk::with("x,w,cost,y\n1,1,0.5,a\n2,-1,1.5,b\n");
    for (flags, words) in [
        ("--estimator decision-tree --trees 5", "--trees is for forests"),
        ("--splitter random", "--splitter is for single trees"),
        ("--estimator extra-trees --max-samples 5", "--max-samples needs --bootstrap"),
        ("--task regression --criterion gini", "--task and --criterion disagree"),
        ("--class-weight c=2", "names \"c\"; the classes are \"a\", \"b\""),
        ("--drop w,y", "--target and --drop both name \"y\""),
        ("--text x --date X", "--text and --date both name \"x\""),
        ("--drop z", "the header lacks \"z\""),
        ("--weights w", "line 3, column \"w\": a weight cannot be missing or negative"),
        ("--target cost", "the target \"y\" holds classes and \"cost\" amounts"),
    ] {
        desk.refuses(&format!("fit table.csv --target y --output model {flags}"), words);
    }
}

#[test]
fn a_warm_start_reads_its_table_as_the_forest_does() {
    let rows = |days: std::ops::Range<usize>, swap: bool| {
        let row = |day| match swap {
            true => format!("{day},2020-01-{day:02},York\n"),
            false => format!("York,2020-01-{day:02},{day}\n"),
        };
        let header = if swap { "y,day,town\n" } else { "town,day,y\n" };
        header.to_owned() + &days.map(row).collect::<String>()
    };
    let desk = Desk::with(&rows(1..11, false));
    desk.fit("--target y --task regression --trees 1 --bootstrap false");
    desk.write("table.csv", &rows(21..31, true));
    desk.fit("--target y --trees 2 --warm-start model");
    desk.write("new.csv", "town,day\nYork,2020-01-04\nYork,2020-01-26\n");
    assert_eq!(desk.run("predict model new.csv"), "y\n12.5\n18.0\n");

    desk.write("table.csv", &rows(1..11, false).replace("York,2020-01-03", "Ely,2020-01-03"));
    let again = "fit table.csv --target y --output model --warm-start model";
    desk.refuses(again, "line 4, column \"town\": \"Ely\" is new to the trees");
}

#[test]
fn a_warm_start_on_shuffled_rows_gives_no_out_of_bag_score() {
    let table = table_of(|x| x * x * x % 11 % 2);
    let desk = Desk::with(&table);
    desk.fit("--target y --trees 30");
    assert_has(field(&desk.fit("--target y --trees 31 --warm-start model"), "Score"), "accuracy");
    let mut lines: Vec<_> = table.lines().collect();
    lines[1..].reverse();
    desk.write("table.csv", &lines.join("\n"));
    assert_has(field(&desk.fit("--target y --trees 32 --warm-start model"), "Score"), "none: the");
}
