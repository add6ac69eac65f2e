//! The joules of a span, from readings with known answers.

use woodlot_energy::Energy;
use woodlot_energy::readings::{GpuReadings, MILLISECOND as MS, PackageReadings, Span};
use woodlot_energy::sensors::series::{MAX_MARKS, MAX_SAMPLES, push_count, push_power, push_span};

use super::assert_near;

fn span(start: u64, end: u64) -> Span {
    Span { start: start * MS, end: end * MS }
}

/// The true millijoules up to a time: 100 W, and 600 W from 1,040 ms to 2,060 ms.
fn truth(time: u64) -> u64 {
    100 * time + 500 * (time.clamp(1040, 2060) - 1040)
}

/// A card whose counter was seen at `steps`, and whose log reads `gain` times the truth.
fn card(steps: &[u64], gain: f32) -> GpuReadings {
    let sample = |time| (time * MS, gain * (truth(time) - truth(time - 20)) as f32 / 20.0);
    GpuReadings {
        uuid: String::new(),
        name: String::new(),
        power: (20..3000).step_by(20).map(sample).collect(),
        counter: steps.iter().map(|&time| (time * MS, 77_000_000 + truth(time))).collect(),
        limit: None,
        throttled: Vec::new(),
        other_users: 0,
        sliced: false,
    }
}

#[test]
fn power_samples_place_the_edges_between_and_beyond_the_counters_steps() {
    for steps in [&[1100, 2100][..], &[1000, 2000], &[900, 1000, 1100, 1500, 2000, 2100]] {
        for (start, end) in [(1013, 2077), (1050, 1251), (700, 2500)] {
            let Energy::Counted(joules) = card(steps, 1.0).energy(span(start, end)) else {
                panic!()
            };
            assert_near(joules, (truth(end) - truth(start)) as f64 / 1e3, 1e-9);
        }
    }
}

#[test]
fn the_counter_sets_the_total_when_the_log_disagrees() {
    let joules = card(&[1100, 2100], 1.1).energy(span(1040, 2060)).joules().unwrap();
    assert_near(joules, 612.0, 0.01);
}

#[test]
fn a_card_without_a_working_counter_has_integrated_power_and_says_so() {
    let mut reset = card(&[1100, 2100], 1.0);
    reset.counter[1].1 = 5;
    for card in [card(&[], 1.0), card(&[1100], 1.0), reset] {
        let energy = card.energy(span(1040, 2060));
        assert_eq!(energy.to_string(), "612.0 J (integrated power)");
    }
}

#[test]
fn no_reading_is_ever_zero_joules() {
    let card = card(&[1100, 2100], 1.0);
    for (start, end) in [(1100, 1100), (1100, 1299), (1500, 1100)] {
        assert_eq!(card.energy(span(start, end)).to_string(), "too short to measure");
    }
    assert_eq!(card.energy(span(1100, 9000)), Energy::NotMeasured);
    let silent = GpuReadings { power: Vec::new(), counter: Vec::new(), ..card };
    assert_eq!(silent.energy(span(1100, 2100)), Energy::NotMeasured);
    let stuck = PackageReadings { name: String::new(), counter: vec![(0, 9), (1000 * MS, 9)] };
    assert_eq!(stuck.energy(span(0, 1000)).to_string(), "not measured");
}

#[test]
fn a_sum_is_only_as_good_as_its_worst_part() {
    use Energy::{Counted, Integrated, NotMeasured};
    let sum = |parts: &[Energy]| parts.iter().copied().sum::<Energy>();
    assert_eq!(sum(&[Counted(1.0), Counted(2.0)]), Counted(3.0));
    assert_eq!(sum(&[Counted(1.0), Integrated(2.0)]), Integrated(3.0));
    assert_eq!(sum(&[Counted(1.0), NotMeasured, Counted(2.0)]), NotMeasured);
    assert_eq!(sum(&[]), NotMeasured);
}

#[test]
fn a_day_of_readings_fits_in_bounded_memory_and_keeps_its_totals() {
    const DAY: u64 = 86_400_000;
    let (mut card, mut counter) = (card(&[], 1.0), Vec::new());
    card.power.clear();
    for time in (0..=DAY).step_by(20) {
        push_power(&mut card.power, (time * MS, if time % 100 == 0 { 600.0 } else { 100.0 }));
        if time % 1000 == 0 {
            push_count(&mut counter, (time * MS, time * 50_000));
            push_span(&mut card.throttled, span(time, time + 100));
        }
        assert!(
            card.power.len() <= MAX_SAMPLES && counter.len().max(card.throttled.len()) <= MAX_MARKS
        );
    }
    assert_near(card.energy(span(0, DAY)).joules().unwrap(), 200.0 * 86_400.0, 1e-6);
    let package = PackageReadings { name: String::new(), counter };
    assert_near(package.energy(span(0, DAY)).joules().unwrap(), 50.0 * 86_400.0, 1e-9);
    assert_near(card.throttled.iter().map(|span| span.seconds()).sum(), 8640.1, 1e-9);
    assert!(card.throttled.is_sorted_by(|a, b| a.end < b.start));
}
