//! The joules of NVTX ranges: the work that they launched, and the idle time while they were open.
//!
//! A range gets the fitted watts for its time, plus its share of each sample's residual. Where it
//! fills the sensor's window, those add up to the sample itself, however little the fit knows.

use super::groups::Layout;
use super::model::Model;
use super::solve::{add_scaled, dot};
use super::timeline::{Curve, Timeline};
use crate::profile::{Activity, Index, Names, Track};
use crate::report::Estimate;
use std::collections::BTreeMap;

/// A range is called measured if it fills this much of the windows that it is seen in.
const MEASURED: f64 = 0.8;

pub struct RangeUse {
    pub seconds: f64,
    pub joules: Option<Estimate>,
    pub measured: bool,
}

pub struct Ranges<'a> {
    pub line: &'a Timeline,
    pub layout: &'a Layout,
    pub model: Option<&'a Model>,
    pub activity: &'a Activity,
    pub names: &'a Names,
    /// When each range was open on this GPU's host.
    pub open: &'a BTreeMap<Index, Track>,
}

/// What a range and those inside it launched.
#[derive(Clone, Default)]
struct Launches {
    ranges: Vec<Index>,
    /// The seconds of each column, as far as they are known.
    seconds: Vec<f64>,
}

impl Ranges<'_> {
    /// The ranges that launched work here, and those that `launched` none on any GPU.
    pub fn charge(&self, launched: &[bool]) -> BTreeMap<Index, RangeUse> {
        let places: BTreeMap<_, _> = (self.layout.places())
            .map(|(operation, column, seconds)| {
                let nanoseconds = self.activity.operations[&operation].nanoseconds().max(1);
                (operation, (column, seconds / nanoseconds as f64))
            })
            .collect();
        let none = Launches { ranges: Vec::new(), seconds: vec![0.0; self.layout.columns.len()] };
        let waiting = self.open.keys().filter(|&&range| !launched[usize::from(range)]);
        let mut all: BTreeMap<_, _> = waiting.map(|&range| (range, none.clone())).collect();
        for (&inner, launched) in &self.activity.ranges {
            for range in self.names.lineage(inner) {
                let launches = all.entry(range).or_insert_with(|| none.clone());
                launches.ranges.push(inner);
                for (operation, &nanoseconds) in &launched.operations {
                    let (column, rate) = places[operation];
                    launches.seconds[column] += rate * nanoseconds as f64;
                }
            }
        }
        all.into_iter().map(|(range, launches)| (range, self.one(range, launches))).collect()
    }

    fn one(&self, range: Index, launches: Launches) -> RangeUse {
        let charged = |inner| self.line.charged(&self.activity.ranges[inner].track);
        let work = self.line.curve(launches.ranges.iter().flat_map(charged).collect());
        let (idle, idle_uncertainty) = self.idle_while_open(range);
        let seconds = work.total() + idle.total();
        let Some(model) = self.model.filter(|_| seconds > 0.0) else {
            return RangeUse {
                seconds,
                joules: self.model.map(|_| Estimate::default()),
                measured: false,
            };
        };

        let known: f64 = launches.seconds.iter().sum();
        let mut columns = vec![0.0; launches.seconds.len()];
        if known > 0.0 {
            add_scaled(&mut columns, work.total() / known, &launches.seconds);
        } else {
            columns[0] = work.total();
        }
        // The operations of a shared column may differ, and the range may hold only the costly ones.
        let shared = columns
            .iter()
            .zip(&self.layout.sizes)
            .zip(&self.layout.columns)
            .filter(|((_, size), _)| **size > 1);
        let mut blurred = (work.total() - known).max(0.0);
        for ((&ours, _), cells) in shared.filter(|((ours, _), _)| **ours > 0.0) {
            blurred += ours.min(cells.iter().map(|cell| cell.1).sum::<f64>() - ours).max(0.0);
        }
        columns.push(idle.total());

        let (mut direct, mut filled, mut unsure) = (Vec::new(), 0.0, 0.0);
        for ((sample, view), residual) in
            model.samples.iter().zip(&model.views).zip(&model.residuals)
        {
            let share = (view.share(&work) + view.share(&idle)).min(1.0);
            direct.push(share * sample.seconds);
            filled += share * share * sample.seconds;
            // A residual in a window that the range only partly fills may be all its own, or none.
            unsure += 2.0 * share * (1.0 - share) * sample.seconds * residual.abs();
        }
        // Samples that lie far apart can miss a range, or see more of it than there was.
        let seen = direct.iter().sum::<f64>().max(seconds);
        let (filled, mut scale) = (filled / seen, seconds / seen);
        if filled >= MEASURED {
            // The samples at a long range's edges also saw its neighbours, so the inner ones speak for it.
            let samples = direct.iter_mut().zip(&model.samples);
            samples.for_each(|(direct, sample)| *direct *= (*direct / sample.seconds).powi(4));
            scale = seconds / direct.iter().sum::<f64>();
        }
        direct.iter_mut().for_each(|direct| *direct *= scale);

        let joules = model.joules(&columns, &direct);
        let blur = (1.0 - filled) * blurred * (model.ceiling - model.floor);
        let terms = [joules.margin(), unsure, blur];
        let joules =
            model.possible(Estimate::around(joules.value, dot(&terms, &terms).sqrt()), seconds);
        let more = (joules.margin().hypot(idle_uncertainty * model.watts[columns.len() - 1])
            - joules.margin())
        .max(0.0);
        let joules =
            Estimate { low: (joules.low - more).max(0.0), high: joules.high + more, ..joules };
        RangeUse { seconds, joules: Some(joules), measured: filled >= MEASURED }
    }

    /// The idle seconds while a range was open, and how far off their sum may be: a bin does not
    /// say whether its idle time and its open time coincide.
    fn idle_while_open(&self, range: Index) -> (Curve, f64) {
        let (mut parts, mut uncertainty) = (Vec::new(), 0.0);
        for &(bin, nanoseconds) in self.open.get(&range).iter().flat_map(|track| &track.cells) {
            let window = self.line.bin(bin);
            let length = self.line.run.over(window).max(1e-12);
            let (open, busy) =
                ((nanoseconds as f64 * 1e-9).min(length), self.line.busy.over(window).min(length));
            let idle = open * (1.0 - busy / length);
            uncertainty += (open.min(length - busy) - idle).max(idle - (open - busy).max(0.0));
            parts.push((window, idle));
        }
        (Curve::new(parts), uncertainty)
    }
}
