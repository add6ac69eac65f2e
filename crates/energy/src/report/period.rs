//! Finds the loop in which a GPU spent most of its time, from the order of its first operations.

use crate::profile::{Activity, Event, Index};
use crate::readings::Span;
use std::collections::BTreeMap;

/// A loop has at least this many steps, which take at least this part of the time that was traced.
const MIN_STEPS: usize = 4;
const MIN_PART: f64 = 0.25;

/// Whole steps of a loop, one after another.
pub(super) struct Steps {
    pub span: Span,
    pub count: usize,
    /// The operations of one step, in the stream that has most work.
    pub operations: usize,
}

/// The longest stretch, around the middle of the work, in which the busiest stream repeats itself.
pub(super) fn find(activity: &Activity) -> Option<Steps> {
    let mut streams = BTreeMap::<_, Vec<Event>>::new();
    activity
        .events
        .iter()
        .for_each(|&event| streams.entry((event.1, event.2)).or_default().push(event));
    let busy = |events: &[Event]| events.iter().map(|event| u128::from(event.4)).sum::<u128>();
    let mut events = streams.into_values().max_by_key(|events| busy(events))?;
    events.sort_by_key(|event| event.3);
    let (half, mut before) = (busy(&events) / 2, 0);
    let middle = events.iter().position(|event| {
        before += u128::from(event.4);
        before >= half
    })?;
    let order = Vec::from_iter(events.iter().map(|event| event.0));
    let steps = [false, true].into_iter().flat_map(|mirrored| repeats(&order, middle, mirrored));
    let steps = steps.filter_map(|(first, end, operations)| {
        // A step lasts until the next one starts.
        let count = (end - 1 - first) / operations;
        let span = Span { start: events[first].3, end: events[first + count * operations].3 };
        (count >= MIN_STEPS)
            .then_some((events[end - 1].3 - events[first].3, Steps { span, count, operations }))
    });
    // A multiple of the period covers the same stretch.
    let (_, best) =
        steps.max_by_key(|(length, steps)| (*length, std::cmp::Reverse(steps.operations)))?;
    let all = Span { start: events[0].3, end: events[events.len() - 1].3 };
    (best.operations > 1 && best.span.seconds() >= MIN_PART * all.seconds()).then_some(best)
}

/// For each period, the start and the end of the stretch that has it and holds the `period` items from
/// `middle` on, or if `mirrored` those up to there.
fn repeats(order: &[Index], middle: usize, mirrored: bool) -> Vec<(usize, usize, usize)> {
    let (mut order, mut middle, all) = (order.to_vec(), middle, order.len());
    if mirrored {
        order.reverse();
        middle = all - 1 - middle;
    }
    let ahead = matches(&order[middle..], &order[middle..]);
    order.reverse();
    let behind = matches(&order[all - middle..], &order);
    let stretch = |period: usize| {
        let (first, end) =
            (middle - behind[all - middle - period], middle + period + ahead[period]);
        if mirrored { (all - end, all - first, period) } else { (first, end, period) }
    };
    (1..all - middle).map(stretch).collect()
}

/// For each place in `text`, how many items from there on agree with the start of `pattern`. This is the
/// Z algorithm, on the two joined.
fn matches(pattern: &[Index], text: &[Index]) -> Vec<usize> {
    let joined = [pattern, text].concat();
    let (mut lengths, mut known) = (vec![0; joined.len()], 0..0);
    for at in 1..joined.len() {
        let mut length =
            if at < known.end { lengths[at - known.start].min(known.end - at) } else { 0 };
        while joined.get(at + length).is_some_and(|&item| item == joined[length]) {
            length += 1;
        }
        lengths[at] = length;
        if at + length > known.end {
            known = at..at + length;
        }
    }
    lengths[pattern.len()..].iter().map(|&length| length.min(pattern.len())).collect()
}
