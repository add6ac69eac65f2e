//! Clocks and power limits.

use super::*;

/// Prints the last value of one of card 0's keys.
const NOW: &str =
    "now() { grep \" 0 $1 \" $WOODLOT_EMULATOR_NVML | tail -1 | cut -d' ' -f4 | cut -d. -f1; }; ";

/// Gives the cards limits of their own, which are neither the default nor the highest.
fn with_limits(test: impl FnOnce(&Rig)) {
    on_stand_in(|rig| {
        [(0, 250.5), (1, 270.0)]
            .into_iter()
            .for_each(|(card, watts)| rig.machine.set(card, "limit", watts));
        test(rig);
    });
}

#[track_caller]
fn assert_as_found(rig: &Rig) {
    let state =
        |card| (rig.machine.get(card, "limit"), rig.machine.get(card, "clock").unwrap_or(0.0));
    assert_eq!([0, 1].map(state), [(Some(250.5), 0.0), (Some(270.0), 0.0)]);
    assert_eq!(["limit", "clock"].map(|key| rig.machine.get(2, key)), [None, None]);
}

#[test]
fn each_run_has_its_settings_and_the_cards_are_restored_after_failures_too() {
    with_limits(|rig| {
        let script = format!(
            "{NOW}echo $(now clock) $(now limit) >>seen; sleep 0.25; [ $(now limit) != 150 ]"
        );
        let flags = "--clocks 900 --power-limits 150 --max-rounds 1 --no-warm-up";
        assert_has(
            succeeds(&mut rig.command(flags, &script)),
            "gpu-clock=900 power-limit=150: exit status: 1",
        );
        let seen = rig.read("seen").unwrap();
        let mut seen: Vec<_> = seen.lines().take(4).collect();
        seen.sort();
        assert_eq!(seen, ["0 150", "0 250", "900 150", "900 250"]);
        assert_as_found(rig);
    });
}

#[test]
fn only_what_is_named_is_touched_and_an_empty_list_is_a_spread() {
    with_limits(|rig| {
        succeeds(&mut rig.command("--try A=1 --max-rounds 1 --no-warm-up", "sleep 0.25"));
        assert_eq!(rig.machine.history(0, "limit").len(), 1);
        succeeds(&mut rig.command("--power-limits --max-rounds 1 --no-warm-up", "sleep 0.25"));
        let saved = rig.json();
        let limits =
            saved["outcomes"].as_array().unwrap().iter().map(|of| &of["setting"]["power-limit"]);
        assert_eq!(limits.collect::<Vec<_>>(), ["default", "200", "240", "280", "320", "360"]);
        assert_eq!(rig.machine.get(0, "clock"), None);
        assert_as_found(rig);
    });
}

#[test]
fn the_cards_are_restored_however_woodlot_is_stopped() {
    let script = format!(
        "{NOW}if [ $(now clock)/$(now limit) = 900/150 ]; then touch waiting; exec sleep 600; fi; false"
    );
    for (group, stop) in
        [(true, libc::SIGINT), (true, libc::SIGHUP), (true, libc::SIGKILL), (false, libc::SIGKILL)]
    {
        with_limits(|rig| {
            let mut child = rig.start("--clocks 900 --power-limits 150", &script);
            assert_eq!(
                ["clock", "limit"].map(|key| rig.machine.get(1, key)),
                [Some(900.0), Some(150.0)]
            );
            rig.refuses("--power-limits 200", "", "another woodlot holds the settings");
            signal(&child, group, stop);
            // The guardian keeps stderr open until it is done.
            let errors = std::io::read_to_string(child.stderr.take().unwrap()).unwrap();
            signal(&child, true, libc::SIGKILL);
            child.wait().unwrap();
            assert!(!errors.contains("error"), "{errors}");
            assert_as_found(rig);
        });
    }
}

#[test]
fn without_the_privilege_on_any_one_card_nothing_is_left_changed() {
    for card in [0, 1] {
        with_limits(|rig| {
            rig.machine.set(card, "privileged", 0);
            let refusal = format!("{}: it takes root", woodlot_emulator::nvml::uuid(card));
            rig.refuses("--clocks 900 --power-limits 150", "", &refusal);
            assert_eq!(rig.machine.get(0, "clock"), None);
            rig.refuses("--clocks", "", &refusal);
            assert_as_found(rig);
        });
    }
}

#[test]
fn a_value_that_the_card_lacks_is_refused_with_the_nearest() {
    with_limits(|rig| {
        rig.refuses(
            "--clocks 900,1000",
            "",
            "no clock of 1000 MHz; its range is 600 to 1800, and the nearest is 1005",
        );
        rig.refuses("--clocks 900 --power-limits 200,401", "", "no power limit of 401 W");
        assert_eq!((rig.machine.history(0, "limit").len(), rig.machine.get(0, "clock")), (1, None));
    });
}

#[test]
fn a_card_that_cannot_be_restored_is_an_error_that_gives_the_earlier_limit() {
    with_limits(|rig| {
        let script = format!(
            "{NOW}[ $(now limit) = 150 ] && echo 0 0 privileged 0 >>$WOODLOT_EMULATOR_NVML; false"
        );
        let output = rig.command("--power-limits 150", &script).output().unwrap();
        assert_eq!((output.status.code(), rig.machine.get(1, "limit")), (Some(1), Some(270.0)));
        assert_has(output.stderr, "cannot set a power limit of 250.5 W");
    });
}

#[test]
fn a_clock_sweep_names_the_best_clock_for_each_range() {
    with_limits(|rig| {
        std::fs::write(rig.folder.path().join("phases.cpp"), include_str!("phases.cpp")).unwrap();
        succeeds(Command::new("g++").current_dir(&rig.folder).args(["phases.cpp", "-ldl"]));
        let script = format!("{NOW}exec ./a.out $(now clock)");
        let report =
            succeeds(&mut rig.command("--clocks 900 --max-rounds 1 --no-warm-up", &script));
        assert_has(&report, "stream       gpu-clock=900");
        assert_has(&report, "compute      gpu-clock=default");
        let compute = &rig.json()["ranges"][0];
        assert_eq!(
            (compute["name"].as_str(), compute["best"].as_u64()),
            (Some("compute"), Some(0))
        );
        assert_eq!(compute["outcomes"][1]["measurements"], 3);
        assert_as_found(rig);
    });
}
