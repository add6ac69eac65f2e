//! Text and dates in forests and trees, and `--categorical`.

use super::*;

/// A number below `count` that looks random, and differs from one `stream` to the next.
fn draw(row: usize, stream: usize, count: usize) -> usize {
    let bits = ((row * 16 + stream + 1) as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let bits = (bits ^ bits >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    ((bits ^ bits >> 32) % count as u64) as usize
}

/// With the first `rows` in `table.csv`, and as many more in `new.csv`.
fn desk_of(header: &str, rows: usize, line: impl Fn(usize) -> String) -> Desk {
    let table = |rows: std::ops::Range<usize>| {
        rows.fold(format!("{header}\n"), |text, row| text + &line(row) + "\n")
    };
    let desk = Desk::with(&table(0..rows));
    desk.write("new.csv", &table(rows..2 * rows));
    desk
}

/// Each of 300 shops has its own mean, which the noise of a few rows hides.
fn shops() -> Desk {
    desk_of("shop,id,size,y", 1500, |row| {
        let (shop, size) = (draw(row, 0, 300), draw(row, 1, 1000));
        let y = 2 * draw(shop, 2, 1000) + size + 2 * draw(row, 3, 1000);
        format!("s{shop},i{},{size},{y}", draw(row, 4, 300))
    })
}

fn held_out(desk: &Desk) -> f64 {
    field(&desk.run("score model new.csv"), "Score")
        .split([' ', ','])
        .find_map(|own| own.parse().ok())
        .unwrap()
}

fn derived(report: &serde_json::Value) -> String {
    let columns = report["features"].as_array().unwrap().iter();
    columns.map(|own| own["derived"].to_string().replace('"', "")).collect()
}

#[test]
fn a_forest_gets_the_effect_of_text_that_matters_and_none_of_random_ids() {
    let desk = shops();
    let report = parsed(&desk.fit("--target y --trees 30 --json"));
    assert_eq!(derived(&report), "[effect][][]");
    assert_eq!(desk.model().metadata.feature_names, ["shop", "id", "size", "shop: effect"]);
    let shares =
        report["features"].as_array().unwrap().iter().map(|own| own["importance"].as_f64());
    assert!((shares.flatten().sum::<f64>() - 1.0).abs() < 1e-9);
    // The best that any model can reach is 5/9.
    assert!(held_out(&desk) > 0.35, "{}", held_out(&desk));
    assert_has(&desk.run("show model"), "also its effect");
    assert_has(&desk.run("show model --depth 1"), "├─ shop in {\"s");
}

#[test]
fn effects_depend_on_neither_threads_nor_a_warm_start() {
    let desk = shops();
    let whole = desk.fit("--target y --trees 6 --threads 2");
    desk.fit("--target y --trees 2 --threads 1");
    let parts = desk.fit("--target y --trees 6 --warm-start model");
    for label in ["Fingerprint", "Score"] {
        assert_eq!(field(&parts, label), field(&whole, label));
    }
}

#[test]
fn trees_that_join_on_other_targets_leave_the_earlier_effects_alone() {
    let desk = shops();
    desk.fit("--target y --trees 1");
    let table = std::fs::read_to_string(desk.path("table.csv")).unwrap();
    desk.write("table.csv", &table.replace("0\n", "\n"));
    desk.fit("--target y --trees 2 --warm-start model");
    let splits_on_effect = |tree| desk.model().tree_table(tree).unwrap().feature.contains(&3);
    assert_eq!([0, 1].map(splits_on_effect), [true, false]);
}

#[test]
fn effects_are_left_out_where_the_codes_fix_the_target() {
    let desk = desk_of("a,b,x,y", 3000, |row| {
        let [a, b, x] = [0, 1, 2].map(|stream| draw(row, stream, 10));
        format!("a{a},b{b},{x},c{}", draw(100 * a + 10 * b + x, 3, 4))
    });
    assert_eq!(derived(&parsed(&desk.fit("--target y --trees 10 --json"))), "[][][]");
}

#[test]
fn a_forest_learns_weekdays_months_and_hours_that_it_has_not_seen() {
    // Every twelve hours from the start of 2001, a Monday, in years of 12 months of 28 days.
    let desk = desk_of("when,y", 672 * 2, |row| {
        let (year, month, day, hour) = (row / 672, row / 56 % 12, row / 2 % 28, row % 2 * 12);
        let before = [0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334][month];
        let days = 365 * year + before + day + usize::from(year == 3 && month > 1);
        let y = 40 * usize::from(days % 7 > 4) + 20 * usize::from(month > 5) + hour;
        format!("{}-{:02}-{:02} {hour:02}:00,{y}", 2001 + year, month + 1, day + 1)
    });
    let report = parsed(&desk.fit("--target y --task regression --trees 5 --json"));
    assert_eq!(derived(&report), "[weekday,month,hour]");
    assert!(held_out(&desk) > 0.999);
    let tree = desk.run("show model --depth 3");
    for words in
        ["when: weekday in {\"Sat\", \"Sun\"}", "when: month in {\"Jan\"", "when: hour <= 6"]
    {
        assert_has(&tree, words);
    }
    // The calendar would let the prediction fall again.
    assert_eq!(
        derived(&parsed(
            &desk.fit("--target y --task regression --trees 1 --increasing when --json")
        )),
        "[]"
    );
}

#[test]
fn one_split_of_a_single_tree_names_the_categories_that_belong_together() {
    let desk = desk_of("town,y", 200, |row| format!("t{},{}", row % 10, row % 2));
    assert_has(
        &desk.fit("--target y --estimator decision-tree"),
        "10 values, ordered by the target",
    );
    assert_eq!(
        desk.run("show model --tree").replace('"', ""),
        "all rows: 0 50% (200 rows)\n\
         ├─ town in {t0, t2, t4, t6, t8}: 0 100% (100 rows)\n\
         └─ town in {t1, t3, t5, t7, t9} or missing: 1 100% (100 rows)\n"
    );
    assert_eq!(held_out(&desk), 1.0);
}

#[test]
fn categorical_columns_are_split_by_subsets_that_show_names() {
    for [a, b, c] in [
        ["Bath", "Ely", "York"],
        ["2", "10", "30.5"],
        ["2020-01-01", "2020-01-02", "2020-01-03"],
        ["99999998", "99999999", "100000000"],
    ] {
        let desk = Desk::with(&format!("x,y\n{a},p\n{b},q\n{c},p\n"));
        assert_has(
            &desk.fit("--target y --estimator decision-tree --categorical x"),
            "split by subsets",
        );
        let tree = desk.run("show model --tree");
        assert_eq!(tree.lines().count(), 3, "{tree}");
        assert_has(&tree, &format!("x is \"{b}\": q 100%"));
        assert_has(&tree, &format!("x is not \"{b}\" or missing: p 100%"));
        desk.write("new.csv", &format!("x\n{c}\n{b}\n7\n"));
        assert_eq!(desk.run("predict model new.csv"), "y\np\nq\np\n");
        assert_eq!(
            parsed(&desk.run("show model --tree --json"))["nodes"][0]["split"]["subset"]
                .as_array()
                .unwrap()
                .len(),
            1
        );
    }
}

#[test]
fn categorical_columns_keep_their_codes_and_carry_over_a_warm_start() {
    let desk = shops();
    let whole = parsed(&desk.fit("--target y --trees 2 --categorical shop --json"));
    assert_eq!(derived(&whole), "[][][]");
    desk.fit("--target y --trees 1 --categorical shop");
    let start = "fit table.csv --output model --target y --trees 2";
    desk.refuses(
        &format!("{start} --warm-start model --categorical id"),
        "keeps the --categorical",
    );
    desk.refuses(&format!("{start} --categorical size --increasing size"), "both name \"size\"");
    desk.refuses(&format!("{start} --categorical y"), "both name \"y\"");
    let parts = parsed(&desk.run(&format!("{start} --warm-start model --json")));
    assert_eq!(parts["fingerprint"], whole["fingerprint"]);
}
