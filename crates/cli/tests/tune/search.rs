use std::os::unix::process::ExitStatusExt;

use serde_json::json;

use super::*;

#[test]
#[cfg_attr(real_gpu, ignore)]
fn the_least_energy_wins_and_a_failing_setting_is_reported_and_skipped() {
    on_stand_in(|rig| {
        let script = "echo noise; if [ $W = 0 ]; then seq 50 >&2; printf 'no \\033[2J' >&2; exit 3; fi; \
                      draw {W}; sleep 0.4; draw 100";
        let report = succeeds(&mut rig.command("--try W=9000,0,900 --max-rounds 2", script));
        for words in ["Best         W=900", "W=0: exit status: 3", "  50\n", "no \u{fffd}[2J"] {
            assert_has(&report, words);
        }
        assert!(!report.contains("noise\n") && !report.contains("  45\n"), "{report}");

        let saved = rig.json();
        assert_eq!(
            [&saved["format"], &saved["version"], &saved["best"]],
            [&json!("woodlot-tune"), &json!(1), &json!(2)]
        );
        let [high, failed, low] = &saved["outcomes"].as_array().unwrap()[..] else { panic!() };
        assert_eq!([&failed["setting"], &failed["joules"]], [&json!({"W": "0"}), &Value::Null]);
        let [high, low] = [high, low].map(|outcome| outcome["joules"]["mean"].as_f64().unwrap());
        assert!(low > 300.0 && high > 3000.0, "{report}");
    });
}

#[test]
#[cfg_attr(real_gpu, ignore)]
fn values_reach_arguments_and_the_environment_untouched_by_any_shell() {
    on_stand_in(|rig| {
        let script = r#"printf '%s|' "${A}" "$B" "$@" >>seen; echo >>seen; sleep 0.25"#;
        let flags = r"--try A=$(ls);*,{B} --try B=x\,y --max-rounds 1 --no-warm-up";
        succeeds(rig.command(flags, script).args(["-a={A}{B}", "{{A}}", r#"{"k":{B}}{}{1}"#]));
        let seen = rig.read("seen").unwrap();
        let mut seen: Vec<_> = seen.lines().collect();
        seen.sort();
        assert_eq!(
            seen,
            ["$(ls);*", "{B}"].map(|a| format!(r#"{a}|x,y|-a={a}x,y|{{A}}|{{"k":x,y}}{{}}{{1}}|"#))
        );
    });
}

#[test]
#[cfg_attr(real_gpu, ignore)]
fn mistakes_are_named_before_anything_runs() {
    on_stand_in(|rig| {
        rig.refuses("--try BLOCK=1,2", "{BLOKC}", "no --try BLOKC=");
        let many = (0..5).map(|name| format!("--try N{name}=0,1,2,3,4,5,6 ")).collect::<String>();
        for (flags, words) in [
            ("", "--try"),
            ("--try BLOCK", "NAME=A,B"),
            ("--try A=1,", "empty"),
            ("--try =1", "cannot name a variable"),
            ("--try A-B=1", "cannot name a variable"),
            ("--try A=1 --try A=2", "A is given twice"),
            ("--try A=1,1", "twice"),
            ("--try A=1 --max-slowdown 0.05", "such as 5%"),
            ("--try A=1 --max-slowdown=-5%", "0 or more"),
            ("--try A=1 --max-time soon", "such as 90s"),
            ("--try A=1 --max-rounds 0", "at least one round"),
            (&many, "more than 10000 settings"),
        ] {
            rig.refuses(flags, "", words);
        }
        let output = rig.command("--try A=1", "").env("CUDA_VISIBLE_DEVICES", "").output().unwrap();
        assert_has(output.stderr, "no NVIDIA GPU to measure");
        std::fs::create_dir(rig.folder.path().join("out.json")).unwrap();
        rig.refuses("--try A=1", "", "cannot write out.json");
    });
}

#[test]
#[cfg_attr(real_gpu, ignore)]
fn it_is_an_error_if_no_setting_works() {
    on_stand_in(|rig| {
        let output =
            rig.command("--try A=1,2", "").env("PATH", rig.folder.path()).output().unwrap();
        assert_eq!(output.status.code(), Some(1));
        assert_has(output.stdout, "A=2: cannot start sh");
        assert_has(output.stderr, "no setting could be measured");
    });
}

#[test]
#[cfg_attr(real_gpu, ignore)]
fn a_signal_stops_the_program_and_what_was_measured_is_reported() {
    for (group, stop) in [(true, libc::SIGINT), (false, libc::SIGTERM)] {
        on_stand_in(|rig| {
            let script =
                "if [ -e ran$A ]; then touch waiting; exec sleep 600; fi; touch ran$A; sleep 0.25";
            let child = rig.start("--try A=1,2 --no-warm-up", script);
            signal(&child, group, stop);
            let output = child.wait_with_output().unwrap();
            assert_eq!(output.status.signal(), Some(stop));
            assert_has(output.stdout, "the search was stopped early");
            let saved = rig.json();
            assert_eq!(saved["end"], "aborted");
            assert_eq!([0, 1].map(|place| &saved["outcomes"][place]["measurements"]), [1, 1]);
        });
    }
}
