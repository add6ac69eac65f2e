//! The tuner's statistics, on simulated measurements.

use std::f64::consts::TAU;

use woodlot_energy::tune::{End, Failure, Options, Space, Trial, Tuning, search, tune};

use super::*;

/// A standard normal number that depends only on `key`.
fn normal(key: [usize; 4]) -> f64 {
    let hash = blake3::hash(format!("{key:?}").as_bytes());
    let [a, b] = [0, 1].map(|word| {
        (u32::from_le_bytes(hash.as_bytes().as_chunks().0[word]) as f64 + 0.5) / 2f64.powi(32)
    });
    (-2.0 * a.ln()).sqrt() * (TAU * b).cos()
}

fn numbered(count: usize) -> Space {
    Space::new().with("N", 0..count).unwrap()
}

fn trial(seconds: f64, joules: f64) -> Result<Trial, Failure> {
    Ok(Trial { seconds, joules, ..Trial::default() })
}

/// Searches settings with these true seconds and joules, whose measurements stray by `noise`.
fn simulate(truth: &[(f64, f64)], noise: f64, seed: usize, options: &Options) -> Tuning {
    let tuning = search(&numbered(truth.len()), options, |setting, round| {
        let place = setting.places()[0];
        let stray = |what| 1.0 + noise * normal([seed, place, round as usize, what]);
        trial(truth[place].0 * stray(0), truth[place].1 * stray(1))
    });
    tuning.unwrap()
}

fn options(change: impl FnOnce(&mut Options)) -> Options {
    let mut options = Options::default();
    change(&mut options);
    options
}

const TRADE: [(f64, f64); 5] = [(1.3, 60.0), (1.0, 100.0), (1.5, 200.0), (1.04, 80.0), (1.1, 90.0)];

#[test]
fn the_best_is_the_least_energy_within_the_slowdown() {
    for (slowdown, best) in [(None, 0), (Some(0.0), 1), (Some(0.05), 3), (Some(0.2), 3)] {
        let tuning =
            simulate(&TRADE, 0.002, 0, &options(|options| options.max_slowdown = slowdown));
        assert_eq!((tuning.best, tuning.end), (Some(best), End::Settled));
        assert_eq!((tuning.frontier, tuning.ties), (vec![1, 3, 0], vec![]));
    }
    let text =
        simulate(&TRADE, 0.0, 0, &options(|options| options.max_slowdown = Some(0.05))).to_string();
    assert!(
        text.contains("N=3: 20.0% less energy and 4.0% more time than the fastest, N=1"),
        "{text}"
    );
}

#[test]
fn an_interval_is_students() {
    // From tables: t is 4.303 for 2 degrees of freedom, 2.776 for 4, and 2.093 for 19.
    for (rounds, t) in [(3, 4.303), (5, 2.776), (20, 2.093)] {
        let options = options(|options| options.max_rounds = rounds);
        let tuning = search(&numbered(1), &options, |_, round| trial(1.0, round.into())).unwrap();
        let joules = tuning.outcomes[0].joules.unwrap();
        assert_eq!((joules.mean, tuning.end), (f64::from(rounds + 1) / 2.0, End::MaxRounds));
        assert_near(joules.margin.unwrap(), t * (f64::from(rounds + 1) / 12.0).sqrt(), 1e-3);
    }
}

#[test]
fn intervals_are_tight_and_cover_the_truth_though_the_search_stops_on_them() {
    let is_covered = |&seed: &usize| {
        let tuning = simulate(&[(1.0, 100.0)], 0.02, seed, &Options::default());
        let joules = tuning.outcomes[0].joules.unwrap();
        assert!(tuning.end == End::MaxRounds || joules.margin.unwrap() <= 0.02 * joules.mean);
        (joules.mean - 100.0).abs() <= joules.margin.unwrap()
    };
    let covered = (0..1000).filter(is_covered).count();
    assert!((920..=980).contains(&covered), "{covered}");
}

#[test]
fn equal_settings_are_called_noise_and_unequal_ones_are_not() {
    let claims = |second| {
        let truth = [(1.0, 100.0), (1.0, second), (1.0, 100.0), (1.0, 100.0)];
        let tunings = (0..300).map(|seed| simulate(&truth, 0.02, seed, &Options::default()));
        let ties: Vec<_> = tunings.map(|tuning| tuning.ties.len()).collect();
        [0, 3].map(|count| ties.iter().filter(|&&ties| ties == count).count())
    };
    let ([false_wins, all_tied], [true_wins, _]) = (claims(100.0), claims(90.0));
    assert!(
        false_wins <= 3 && all_tied >= 270 && true_wins >= 295,
        "{false_wins} {all_tied} {true_wins}"
    );
    let text = simulate(&[(1.0, 100.0); 2], 0.02, 1, &Options::default()).to_string();
    assert!(text.contains("its lead over these is noise"), "{text}");
}

#[test]
fn a_beaten_setting_is_dropped_and_returns_if_its_victor_fails() {
    let rounds = |fails_in| {
        let tuning =
            search(&numbered(2), &Options::default(), |setting, round| match setting.get("N") {
                Some("0") if round == fails_in => Err(Failure::Skip("out of memory".into())),
                Some("0") => trial(1.0, 100.0),
                _ => trial(2.0, 300.0),
            });
        let tuning = tuning.unwrap();
        (tuning.best, [0, 1].map(|place| tuning.outcomes[place].measurements))
    };
    assert_eq!(rounds(0), (Some(0), [3, 2]));
    assert_eq!(rounds(3), (Some(1), [0, 3]));
}

#[test]
fn each_round_has_every_setting_of_the_grid_once_in_a_new_order() {
    let space = numbered(5).with("M", ["a", "b", "c", "d"]).unwrap();
    let mut rounds = vec![Vec::new(); 3];
    let tuning = search(&space, &Options::default(), |setting, round| {
        rounds[round as usize - 1].push(setting.to_string());
        trial(1.0, 1.0)
    });
    assert!(rounds[0] != rounds[1] && rounds[1] != rounds[2]);
    let grid: Vec<_> =
        (0..5).flat_map(|n| "abcd".chars().map(move |m| format!("N={n} M={m}"))).collect();
    assert!(tuning.unwrap().outcomes.iter().map(|of| of.setting.to_string()).eq(grid.clone()));
    for mut round in rounds {
        round.sort();
        assert_eq!(round, grid);
    }
}

#[test]
fn an_abort_or_the_time_limit_keeps_what_was_measured() {
    let abort = |_: &_, round| if round == 1 { trial(1.0, 5.0) } else { Err(Failure::Abort) };
    let tuning = search(&numbered(2), &Options::default(), abort).unwrap();
    assert_eq!(
        (tuning.end, tuning.ties.len(), tuning.outcomes[1].joules.unwrap().margin),
        (End::Aborted, 1, None)
    );
    let tuning =
        simulate(&TRADE, 0.0, 0, &options(|options| options.max_time = Some(Duration::ZERO)));
    assert_eq!((tuning.end, tuning.best), (End::MaxTime, None));
}

#[test]
fn a_search_that_makes_no_sense_is_refused() {
    let refusal = |space: woodlot_energy::Result<Space>, options| {
        space
            .and_then(|space| search(&space, &options, |_, _| unreachable!()))
            .unwrap_err()
            .to_string()
    };
    for (space, words) in [
        (Ok(Space::new()), "nothing to try"),
        (numbered(2).with("N", [5]), "N is given twice"),
        (numbered(2).with("M", [5, 6, 5]), "\"5\" twice"),
        (numbered(2).with("M", 0..0), "M has no values"),
        (numbered(2).with("M", 0..u64::MAX), "more than 10000 settings"),
    ] {
        assert!(refusal(space, Options::default()).contains(words), "{words}");
    }
    assert!(
        refusal(Ok(numbered(1)), options(|options| options.precision = f64::NAN))
            .contains("precision")
    );
    assert!(
        refusal(Ok(numbered(1)), options(|options| options.min_time = Duration::ZERO))
            .contains("0.2 s")
    );
}

#[test]
#[cfg_attr(real_gpu, ignore)]
fn short_work_is_repeated_and_its_first_call_is_not_measured() {
    on_stand_in(1, |machine, _| {
        let options = options(|options| options.max_rounds = 1);
        let mut calls = 0;
        let tuning = tune(&numbered(2), &options, |setting| {
            if setting.get("N") == Some("1") {
                "x".parse::<u8>()?;
            }
            calls += 1;
            machine.set(0, "watts", if calls == 1 { 1000 } else { 200 });
            pause(if calls == 1 { 500 } else { 10 });
            Ok(())
        });
        let [works, fails] = &tuning.unwrap().outcomes[..] else { panic!() };
        let (seconds, joules) = (works.seconds.unwrap().mean, works.joules.unwrap().mean);
        assert!(calls > 2 && seconds * f64::from(calls - 1) >= 1.0);
        assert_near(joules / seconds, 200.0, 0.2);
        assert_eq!(fails.failure.as_deref(), Some("invalid digit found in string"));
    });
}

#[test]
#[cfg_attr(real_gpu, ignore)]
fn only_the_gpus_that_a_process_held_are_charged() {
    on_stand_in(3, |machine, _| {
        let options = options(|own| (own.max_rounds, own.warm_up) = (1, false));
        machine.set(1, "watts", 250);
        let tuning = tune(&numbered(2), &options, |setting| {
            pause(300);
            machine.set(1, "users", u8::from(setting.get("N") == Some("0")));
            pause(300);
            machine.set(1, "users", 0);
            Ok(())
        });
        // Where NVML shows no process at all, it may be unable to.
        for (outcome, watts) in tuning.unwrap().outcomes.iter().zip([250.0, 450.0]) {
            assert_near(outcome.joules.unwrap().mean / outcome.seconds.unwrap().mean, watts, 0.1);
        }
    });
}
