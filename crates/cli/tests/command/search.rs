//! `--cv`, `--search`, `--predictions`, and what else out-of-bag rows give.

use super::*;

#[test]
fn a_search_scores_each_candidate_as_its_own_folds_do_and_fits_the_best() {
    let desk = Desk::with(&table_of(|x| ["no", "yes", "maybe"][x / 7 % 3]));
    let common = "--target y --cv 3 --best-by log-loss --json --no-score";
    let search = "--search max-depth=1,3,none --search trees=2,5 --search min_samples_leaf=1,4";
    let report = parsed(&desk.fit(&format!("{common} {search}")));
    let all = report["folds"]["candidates"].as_array().unwrap();
    assert_eq!(all.len(), 12);
    assert!(all.is_sorted_by_key(|own| own["mean"].as_f64().unwrap()));
    for (place, candidate) in all.iter().enumerate() {
        let flags = candidate["flags"].as_array().unwrap().iter().map(|own| own.as_str().unwrap());
        let alone = parsed(&desk.fit(&format!("{common} {}", Vec::from_iter(flags).join(" "))));
        assert_eq!(alone["folds"]["candidates"][0]["scores"], candidate["scores"]);
        assert!(place > 0 || alone["fingerprint"] == report["fingerprint"]);
    }
    let report =
        desk.fit("--target y --search estimator=decision-tree,boosting --search class-weight=none");
    assert_has(field(&report, "Folds"), "over 5 folds, for the first of 2");
    assert_has(field(&report, "Model"), "decision tree");
}

#[test]
fn folds_keep_the_target_out_of_the_features_of_text() {
    let rows = (0..300u64)
        .map(|row| format!("id{},{}\n", row / 2, ((row * row * 2_654_435_761) >> 13) % 2));
    let desk = Desk::with(&format!("id,y\n{}", rows.collect::<String>()));
    for estimator in ["decision-tree", "random-forest --trees 9"] {
        let report =
            parsed(&desk.fit(&format!("--target y --cv 4 --json --estimator {estimator}")));
        assert!(report["folds"]["candidates"][0]["mean"].as_f64().unwrap() < 0.62, "{report}");
    }
}

#[test]
fn predictions_are_those_that_were_scored_and_name_their_rows() {
    let desk = Desk::with(&table_of(|x| if x == 1 { "" } else { ["no", "yes"][x / 5 % 2] }));
    for flags in ["--trees 3", "--cv 59 --estimator decision-tree --max-depth 3"] {
        let report = parsed(&desk.fit(&format!("--target y --json --predictions own.csv {flags}")));
        let csv = std::fs::read_to_string(desk.path("own.csv")).unwrap();
        assert!(
            csv.starts_with("row,y,predicted_y,probability_no,probability_yes\n1,no,"),
            "{csv}"
        );
        let lines = Vec::from_iter(csv.lines().skip(1).map(|line| Vec::from_iter(line.split(','))));
        assert_eq!((lines.len(), lines[1][0]), (59, "3"));
        let scored = lines.iter().filter(|cells| !cells[2].is_empty());
        let right = scored.clone().filter(|cells| cells[1] == cells[2]).count() as f64
            / scored.count() as f64;
        let score = report["out_of_bag"]["score"]
            .as_f64()
            .or(report["folds"]["candidates"][0]["mean"].as_f64());
        assert!((right - score.unwrap()).abs() < 1e-12);
    }
}

#[test]
fn a_column_of_random_ids_has_no_importance() {
    let rows = (0..900u64)
        .map(|row| format!("{},{},{}\n", row % 4, row * 7919 % 1009, row % 4 + row * row % 7));
    let desk = Desk::with(&format!("x,id,y\n{}", rows.collect::<String>()));
    let report = desk.fit("--target y --task regression --trees 30");
    assert_has(field(&report, "Importance"), "  x");
    assert_eq!(field(&desk.run("show model"), "Importance"), field(&report, "Importance"));
    let id = &parsed(&desk.run("show model --json"))["features"][1];
    assert!(
        id["importance"].as_f64() > Some(0.5) && id["permutation_importance"].as_f64() < Some(0.03),
        "{id}"
    );
}

#[test]
fn what_cannot_be_searched_written_or_bounded_is_named() {
    let desk = Desk::with(&table_of(|x| x as f64 / 7.0));
    for (flags, words) in [
        ("--search depth=1", "unexpected argument '--depth'"),
        ("--search max-depth=0", "max_depth must be at least 1"),
        ("--search max-depth", "as in max-depth=8,16"),
        ("--search trees=1 --search trees=2", "names trees twice"),
        ("--search learning-rate=0.1", "is for boosters"),
        ("--cv 61", "61 folds need as many rows"),
        ("--cv 2 --best-by auc", "not for a regression"),
        ("--best-by r2", "needs --cv"),
        ("--predictions table.csv", "that is the input table"),
        ("--predictions model", "name the same file"),
        ("--predictions own.csv --estimator extra-trees", "needs --cv, or"),
    ] {
        desk.refuses(&format!("fit table.csv --output model --target y {flags}"), words);
    }
    desk.fit("--target y --trees 9");
    assert!(desk.run("predict model table.csv --interval").starts_with("y,y_low,y_high\n"));
    desk.refuses("predict model table.csv --interval 90", "such as 0.9");
    desk.refuses("export model --output model.csv", "end the name in .onnx");
    desk.fit("--target y --trees 9 --no-score");
    desk.refuses("predict model table.csv --interval", "without --no-score");
    desk.fit("--target y --estimator boosting --rounds 2");
    desk.refuses("predict model table.csv --interval", "--loss quantile");
}
