//! `--estimator boosting` and `exact-boosting`.

use super::*;

fn steps(rows: usize) -> Desk {
    let line = |row: usize| format!("{},t{},{}\n", row % 50, row % 7, ["no", "yes"][row % 50 / 25]);
    Desk::with(&(0..rows).map(line).fold("x,town,y\n".into(), |text: String, own| text + &own))
}

#[test]
fn a_booster_learns_from_every_row_and_is_scored_on_rows_that_its_twin_held_out() {
    let desk = steps(400);
    for estimator in ["boosting", "exact-boosting"] {
        let flags = format!("--target y --estimator {estimator} --rounds 20");
        assert_has(&desk.fit(&flags), "accuracy 1.0000 on 40 held-out rows");
        let report = parsed(&desk.fit(&format!("{flags} --json")));
        assert_eq!((&report["estimator"], &report["rounds"]), (&estimator.into(), &20.into()));
        assert_eq!(report["held_out"]["rows"], 40);
        assert_has(&desk.run("show model --depth 1"), "(400 rows)\n├─ x <= 24.5: -0.2 (200 rows)");
        assert_has(&desk.run("show model"), "loss=log_loss");
        assert_eq!(parsed(&desk.run("score model table.csv --json"))["score"], 1.0);

        desk.fit(&format!("--target y --estimator {estimator} --rounds 8"));
        let warm = parsed(&desk.fit("--target y --warm-start model --rounds 20 --json"));
        assert_eq!(warm["fingerprint"], report["fingerprint"]);
    }
}

#[test]
fn a_large_table_stops_early_unless_it_is_told_not_to() {
    let (desk, flags) =
        (steps(10_050), "--target y --estimator boosting --learning-rate 1 --rounds 40");
    let report = desk.fit(flags);
    assert_has(&report, "stopped after");
    assert_has(&report, "on 1,005 held-out rows");
    assert_has(
        &desk.fit(&format!("{flags} --early-stopping false --no-score")),
        "boosting, 40 rounds",
    );
}

#[test]
fn flags_that_do_not_suit_the_estimator_are_named() {
    let desk = steps(100);
    for (flags, words) in [
        ("--learning-rate 0.5", "--learning-rate is for boosters"),
        ("--estimator boosting --bootstrap", "--bootstrap is not for boosters"),
        ("--estimator exact-boosting --max-bins 9", "exact-boosting has no bins"),
        ("--estimator boosting --loss quantile", "needs --quantile"),
        ("--estimator boosting --loss huber", "needs --estimator exact-boosting"),
        ("--estimator exact-boosting --loss poisson", "needs --estimator boosting"),
        ("--estimator exact-boosting --increasing x", "use --estimator boosting"),
        ("--estimator boosting --learning-rate 0", "must be above 0"),
        ("--estimator boosting --max-features sqrt", "all or a share"),
        ("--estimator boosting --categorical x --max-bins 9", "more categories than the 9 bins"),
        ("--estimator boosting --subsample 2", "subsample must be"),
        ("--estimator boosting --tol 1 --early-stopping false", "turned off"),
        ("--estimator boosting --loss gamma --task classification", "disagree"),
    ] {
        desk.refuses(&format!("fit table.csv --target y --output model {flags}"), words);
    }
}
