use super::*;

fn tree_of(table: &str) -> Desk {
    let desk = Desk::with(table);
    desk.fit("--target y --estimator decision-tree");
    desk
}

#[test]
fn the_summary_tells_how_the_model_reads_a_table() {
    let desk = Desk::with("town,day,y\nYork,13/01/2020,a\nBath,02/03/2020,b\n-9,,b\n");
    let fitted = parsed(&desk.fit("--target y --trees 3 --max-depth 4 --na -9 --json"));
    let summary = desk.run("show model");
    assert_has(field(&summary, "Model"), "random forest, 3 trees");
    assert_eq!(field(&summary, "Target"), "y, 2 classes: \"a\", \"b\"");
    assert_eq!(field(&summary, "Features"), "town  text     \"Bath\", \"York\"");
    assert_has(&summary, "day   date     written day first");
    assert_eq!(field(&summary, "Missing"), "also \"-9\"");
    assert_eq!(field(&summary, "Parameters"), "criterion=gini, max_depth=4, seed=0");
    let shown = parsed(&desk.run("show model --json"));
    assert_eq!(shown["fingerprint"], fitted["fingerprint"]);
    assert_eq!(shown["features"][1]["type"], "date");
    assert_eq!(fitted["features"][0]["missing_rows"], 1);
    desk.refuses("show model --tree 3", "has 3 trees, counted from 0");
}

#[test]
fn splits_are_spelled_in_the_tables_own_values() {
    assert_eq!(
        tree_of("x,y\nBath,0.5\nEly,100\nYork,110\n,110\n").run("show model --tree"),
        "all rows: 80.12 (4 rows)\n\
         ├─ x is \"Bath\": 0.5 (1 row)\n\
         └─ x in {\"Ely\", \"York\"} or missing: 106.7 (3 rows)\n   \
            ├─ x is \"Ely\": 100 (1 row)\n   \
            └─ x is \"York\" or missing: 110 (2 rows)\n"
    );
    for (cells, left, right) in [
        (["no", "yes", "yes"], "x is false: a 100%", "x is true or missing"),
        (["2020-01-01", "3 Mar 2020", "2021-01-01"], "x <= 2020-02-01: a", "x > 2020-02-01"),
        (["20240103", "20240104", "20240105"], "x <= 20240103: a", "x > 20240103"),
        (
            ["9007199254740992", "9007199254740993", "9007199254740994"],
            "x <= 9007199254740992: a",
            "x > 9007199254740992",
        ),
        (["0.1", "0.2", "1"], "x <= 0.15: a", "x > 0.15"),
        (["5", "NA", "NA"], "x has a value: a", "x is missing: b"),
    ] {
        let [a, b, c] = cells;
        let tree = tree_of(&format!("x,y\n{a},a\n{b},b\n{c},b\n")).run("show model --depth 1");
        assert_has(&tree, &format!("├─ {left}"));
        assert_has(&tree, &format!("└─ {right}"));
    }
}

#[test]
fn each_target_shows_its_likeliest_class_and_json_has_every_share() {
    let desk = Desk::with("x,y,z\n1,b,p\n2,a,r\n3,c,r\n3,c,q\n");
    desk.fit("--target y,z --estimator decision-tree --min-samples-leaf 2");
    assert_eq!(
        desk.run("show model --tree"),
        "all rows: c 50%, r 50% (4 rows)\n\
         ├─ x <= 2.5: a 50%, p 50% (2 rows)\n\
         └─ x > 2.5 or missing: c 100%, q 50% (2 rows)\n"
    );
    let right = &parsed(&desk.run("show model --tree --json"))["nodes"][2];
    assert_eq!(right["values"], serde_json::json!([0.0, 0.0, 1.0, 0.0, 0.5, 0.5]));
}

#[test]
fn names_stay_text_in_a_terminal_and_in_graphviz() {
    let desk = tree_of("\"a\"\"];\\N&lt;\x1b[2J\",y\n\"p\n\x1b\",\"\"\"\\\"\nq,r\n");
    for arguments in ["show model", "show model --tree", "show model --graphviz"] {
        assert!(!desk.run(arguments).contains('\x1b'), "{arguments}");
    }
    let graph = desk.run("show model --graphviz");
    assert_has(&graph, r#"1 [label="\"\\ 100%\n1 row"];"#);
    assert_has(&graph, r#"0 -> 1 [label=" a\"];\\N&amp;lt; [2J\n is \"p\\n\\u{1b}\""];"#);
}

#[test]
fn a_tree_thousands_deep_prints_in_proportion_to_its_nodes() {
    let rows: String = (0..2100).map(|x| format!("{x},{}\n", x % 2)).collect();
    let desk = tree_of(&format!("x,y\n{rows}"));
    let text = desk.run("show model --tree");
    assert_eq!(text.lines().count(), 4199);
    assert!(text.contains("[depth 2099] x") && text.lines().all(|line| line.len() < 300));
    assert_eq!(desk.run("show model --graphviz").matches("->").count(), 4198);
    let tree = parsed(&desk.run("show model --tree --json"));
    assert_eq!((&tree["depth"], tree["nodes"].as_array().unwrap().len()), (&2099.into(), 4199));
    let top = desk.run("show model --depth 2");
    assert_eq!((top.lines().count(), top.matches("...").count()), (5, 1));
}
