use super::*;

/// One tree that predicts each row of `table` exactly.
fn exact(table: &str, flags: &str) -> Desk {
    let desk = Desk::with(table);
    desk.fit(&format!("--estimator decision-tree {flags}"));
    desk
}

#[test]
fn numbers_are_scored_by_their_errors() {
    let desk = exact("x,y\n1,0.5\n2,2\n", "--target y");
    // The errors are 0.5 and 2, and the targets lie 1.5 from their mean.
    desk.write("new.csv", "x,w,y\n1,3,1\n2,,NA\n2,1,4\n");
    assert_eq!(
        desk.run("score model new.csv"),
        "Score        R2 0.0556 on 2 rows\n             \
         root mean squared error 1.458, mean absolute error 1.25\n\
         Constant     root mean squared error 1.5\n\
         Skipped      1 row with no target\n"
    );
    let weighted = parsed(&desk.run("score model new.csv --weights w --json"));
    assert_eq!(weighted["targets"][0]["mae"], 3.5 / 4.0);
    assert!((weighted["score"].as_f64().unwrap() - (1.0 - 4.75 / 6.75)).abs() < 1e-12);
    desk.write("new.csv", "x,w,y\n1,,1\n");
    desk.refuses("score model new.csv --weights w", "line 2: a weight cannot be missing");
    desk.write("new.csv", "x,y\n1,\n");
    desk.refuses("score model new.csv", "no row has a value in \"y\"");
}

#[test]
fn classes_match_by_value_and_a_new_one_is_wrong() {
    let desk = exact("x,a,b\n1,1,True\n2,2,False\n", "--target a,b");
    assert_eq!(desk.run("predict model table.csv"), "a,b\n1,True\n2,False\n");
    desk.write("new.csv", "x,first,b\n1,1.0,TRUE\n2,2,true\n2,3,false\n2,02,False\n1,-,true\n");
    let (report, stderr) =
        succeeds(&mut desk.command("score model new.csv --target first,b --json"));
    let report = parsed(&report);
    assert_eq!([&report["score"], &report["targets"][0]["accuracy"]], [0.5, 0.75]);
    assert_eq!([&report["rows"], &report["skipped_rows"]], [4, 1]);
    assert_has(&stderr, "warning: a class that was not seen in training counts as wrong, in 1 row");
    desk.refuses("score model new.csv --target b", "predicts 2 columns, and --target names 1");
}

#[test]
fn true_and_false_are_the_same_classes_in_any_spelling() {
    let desk = exact("x,y\n1,Yes\n2,no\n3,YES\n", "--target y");
    assert_eq!(desk.run("predict model table.csv --output -"), "y\nyes\nno\nyes\n");
    desk.write("new.csv", "x,y\n1,t\n2,0\n3,TRUE\n2,Yes\n1,-\n");
    let report = parsed(&desk.run("score model new.csv --json"));
    assert_eq!([&report["score"], &report["skipped_rows"]], [&parsed("0.75"), &parsed("1")]);
}

#[test]
fn classes_get_an_auc_a_constant_guess_and_a_confusion_table() {
    let desk = exact("x,y\n1,a\n2,a\n2,b\n2,b\n3,b\n", "--target y");
    // Of the 3 x 2 pairs of a b and another row, 3 are in order and 2 tie.
    desk.write("new.csv", "x,y\n1,a\n2,a\n2,b\n3,b\n1,b\n");
    let report = desk.run("score model new.csv");
    assert_has(&report, "AUC 0.6667\nConstant     accuracy 0.6, log loss 0.673\n");
    assert_has(
        &report,
        "Confusion    true \\ predicted  a  b\n             a                 1  1\n",
    );
    desk.write("new.csv", "x,y,w\n1,a,2\n3,c,1\n2,b,0.5\n");
    let own = &parsed(&desk.run("score model new.csv --weights w --json"))["targets"][0];
    assert_eq!(own["confusion"], parsed("[[2.0, 0.0], [0.0, 0.5], [0.0, 1.0]]"));
    assert_eq!([&own["auc"], &own["constant_guess"]["accuracy"]], [2.0 / 3.0, 2.0 / 3.5]);
}
