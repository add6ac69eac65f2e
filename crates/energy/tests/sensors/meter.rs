//! Whole measurements.

use std::fs;
use std::process::{Command, Stdio};

use woodlot_emulator::nvml::uuid;
use woodlot_energy::readings::{MILLISECOND, Span, now};
use woodlot_energy::sensors::Sampler;
use woodlot_energy::{Energy, Measurement, Meter, measure};

use super::*;

/// Measures a burst of 500 W on a card that otherwise draws 1 W, and gives its true joules too.
fn burst(machine: &Machine, card: usize) -> (Measurement, f64) {
    machine.set(card, "watts", 1);
    pause(50);
    let ((), measured) = measure(|| {
        for (milliseconds, watts) in [(300, 500), (1500, 1)] {
            pause(milliseconds);
            machine.set(card, "watts", watts);
        }
        pause(200);
    })
    .unwrap();
    let [.., (start, _), (end, _)] = machine.history(card, "watts")[..] else { panic!() };
    let joules = measured.seconds + 499.0 * (end - start) as f64 / 1e9;
    (measured, joules)
}

#[test]
#[cfg_attr(real_gpu, ignore)]
fn only_the_visible_one_of_eight_gpus_is_charged_and_cuda_is_not_started() {
    on_stand_in(8, |machine, _| {
        set("CUDA_VISIBLE_DEVICES", "5");
        machine.set(5, "counter_delay", 6);
        let (measured, joules) = burst(machine, 5);
        assert!(matches!(measured.energy, Energy::Counted(_)), "{measured:?}");
        assert_near(measured.joules().unwrap(), joules, 0.02);
        assert_near(measured.watts().unwrap(), joules / measured.seconds, 0.02);
        assert_eq!(
            measured.gpus.iter().map(|gpu| gpu.uuid.clone()).collect::<Vec<_>>(),
            [Some(uuid(5))]
        );
        assert!(!measured.shared && !measured.throttled);
        assert_eq!(measured.cpu_energy(), Energy::NotMeasured);
        // Two searches for a step at most, however long the work.
        assert!(machine.get(5, "counter_reads").unwrap() <= 84.0);
        assert!(!fs::read_to_string("/proc/self/maps").unwrap().contains("libcuda"));
    });
}

#[test]
#[cfg_attr(real_gpu, ignore)]
fn older_cards_fall_back_to_the_sensors_that_they_have() {
    on_stand_in(4, |machine, _| {
        let lacks: [&[&str]; 4] = [
            &["counter"],
            &["counter", "log", "usage"],
            &["counter", "log", "instant"],
            &["log", "instant", "usage"],
        ];
        for (card, sensors) in lacks.iter().enumerate() {
            sensors.iter().for_each(|sensor| machine.set(card, sensor, 0));
        }
        let measured = measure(|| pause(1500)).unwrap().1;
        for (card, gpu) in measured.gpus.iter().enumerate() {
            assert_eq!(matches!(gpu.energy, Energy::Integrated(_)), card < 3, "{measured:?}");
            assert_near(
                gpu.energy.joules().unwrap(),
                100.0 * measured.seconds,
                if card < 3 { 1e-6 } else { 0.1 },
            );
        }
        assert!(matches!(measured.energy, Energy::Integrated(_)));

        machine.set(3, "counter", 0);
        let error = Meter::start().err().unwrap().to_string();
        assert!(error.contains(&uuid(3)) && error.contains("neither power nor energy"), "{error}");
    });
}

#[test]
#[cfg_attr(real_gpu, ignore)]
fn the_log_is_drained_before_it_forgets_and_covers_both_ends() {
    on_stand_in(1, |machine, _| {
        let (sampler, start) = (Sampler::start().unwrap(), now());
        pause(1000);
        machine.set(0, "throttled", 1);
        pause(1000);
        machine.set(0, "throttled", 0);
        pause(1000);
        let span = Span { start, end: now() };
        let gpu = &sampler.finish(span).gpus[0];
        assert!(gpu.power.is_sorted_by(|a, b| b.0 == a.0 + 20 * MILLISECOND));
        assert!(gpu.power[0].0 < span.start && gpu.power.last().unwrap().0 >= span.end);
        assert_eq!((gpu.counter.len(), gpu.limit), (2, Some(300.0)));
        let ([held], [(on, _), (off, _)]) =
            (&gpu.throttled[..], &machine.history(0, "throttled")[..])
        else {
            panic!("{:?}", gpu.throttled)
        };
        assert!(
            (held.start..held.end).contains(&on.midpoint(*off)) && held.seconds() < span.seconds()
        );
    });
}

#[test]
#[cfg_attr(real_gpu, ignore)]
fn a_span_that_is_too_short_waits_for_no_sensor() {
    on_stand_in(1, |machine, _| {
        let finds_a_later_step = |_| {
            let (reads, sampler) = (machine.get(0, "counter_reads"), Sampler::start().unwrap());
            while machine.get(0, "counter_reads") == reads {
                pause(1);
            }
            let readings = sampler.finish(Span { start: now() - MILLISECOND, end: now() });
            let measured = Measurement::of(&readings);
            assert_eq!((measured.energy, measured.watts()), (Energy::TooShort, None));
            readings.gpus[0].counter.iter().any(|step| step.0 >= readings.span.end)
        };
        // Waiting would find one every time; a step that happens to fall just then, seldom.
        assert!(!(0..5).all(finds_a_later_step));
    });
}

#[test]
#[cfg_attr(real_gpu, ignore)]
fn other_users_are_counted_but_never_the_measured_program() {
    on_stand_in(4, |machine, _| {
        let others = |work: &dyn Fn()| {
            let (sampler, start) = (Sampler::start().unwrap(), now());
            work();
            pause(2000);
            let gpus = sampler.finish(Span { start, end: now() }).gpus;
            (0..4).for_each(|card| machine.set(card, "users", 0));
            gpus.iter().map(|gpu| gpu.other_users).collect::<Vec<_>>()
        };
        // A program that a daemon started for us is not of our family.
        machine.set(0, "users", 2);
        assert_eq!(others(&|| machine.set(1, "users", 1)), [2, 0, 0, 0]);

        let mut program = Command::new("sh");
        program.args(["-c", "LD_PRELOAD=$WOODLOT_CUDA_DRIVER cat; true"]).stdin(Stdio::piped());
        let mut program = program.spawn().unwrap();
        assert_eq!(
            others(&|| [(1, 1), (2, 3)]
                .into_iter()
                .for_each(|(card, users)| machine.set(card, "users", users))),
            [0, 0, 2, 0]
        );
        program.wait().unwrap();
    });
}

#[test]
#[cfg_attr(real_gpu, ignore)]
fn short_work_notices_a_user_that_stays_and_not_one_that_was_leaving() {
    on_stand_in(1, |machine, _| {
        for stays in [true, false] {
            machine.set(0, "users", 1);
            let meter = Meter::start().unwrap();
            machine.set(0, "users", u8::from(stays));
            pause(250);
            assert_eq!(meter.stop().shared, stays);
        }
    });
}

#[test]
#[cfg_attr(real_gpu, ignore)]
fn rapl_counts_each_package_once_and_survives_a_wrap() {
    on_stand_in(1, |_, root| {
        let count = |zone: &str, microjoules: u64| {
            fs::write(root.join("next"), format!("{microjoules}\n")).unwrap();
            fs::rename(root.join("next"), root.join(zone).join("energy_uj")).unwrap();
        };
        let zones = [
            ("intel-rapl:0", "package-0"),
            ("intel-rapl:1", "package-1"),
            ("intel-rapl:0:0", "core"),
            ("intel-rapl:2", "psys"),
            ("intel-rapl-mmio:0", "package-0"),
        ];
        for (zone, name) in zones {
            fs::create_dir(root.join(zone)).unwrap();
            fs::write(root.join(zone).join("name"), format!("{name}\n")).unwrap();
            fs::write(root.join(zone).join("max_energy_range_uj"), "100000000\n").unwrap();
            count(zone, 90_000_000);
        }
        let meter = Meter::start().unwrap();
        pause(700);
        zones.iter().for_each(|(zone, _)| {
            count(zone, if zone.ends_with('1') { 95_000_000 } else { 20_000_000 })
        });
        pause(700);
        let measured = meter.stop();
        let packages =
            measured.packages.iter().map(|package| format!("{} {}", package.name, package.energy));
        assert_eq!(packages.collect::<Vec<_>>(), ["package-0 30.0 J", "package-1 5.0 J"]);

        fs::remove_file(root.join("intel-rapl:1/energy_uj")).unwrap();
        assert_eq!(measure(|| pause(250)).unwrap().1.cpu_energy().to_string(), "not measured");
    });
}

#[test]
fn a_card_real_or_not_draws_a_likely_power() {
    woodlot_emulator::install();
    let measured = measure(|| pause(600)).unwrap().1;
    for gpu in &measured.gpus {
        assert!(
            (1.0..2000.0).contains(&(gpu.energy.joules().unwrap() / measured.seconds)),
            "{measured:?}"
        );
    }
}
