//! Puts together what a process says of each kernel that it was asked to replay.

use std::collections::BTreeMap;

use super::plan::Key;
use crate::profile::{Burst, Outcome, SHARED_GPU};
use crate::readings::{Span, Time};
use crate::record::wire::{PARTS, Part};

struct Answer {
    key: Key,
    refusal: Option<String>,
    /// Another process may have worked on the GPU during its bursts.
    is_disturbed: bool,
    idle: Option<Span>,
    /// For each part: when its burst ran and its repeats; the launches recorded and their time.
    bursts: [Option<(Span, u64)>; PARTS.len()],
    recorded: [(u64, u64); PARTS.len()],
}

#[derive(Default)]
pub struct Answers {
    /// By the number of the request.
    all: Vec<Answer>,
    /// When each GPU was last left idle.
    idle: BTreeMap<u32, Span>,
}

impl Answers {
    /// Returns the number of a new request.
    pub fn expect(&mut self, key: Key) -> u32 {
        let refusal = Some("the program did not launch it again".into());
        let (bursts, recorded) = Default::default();
        self.all.push(Answer { key, refusal, is_disturbed: false, idle: None, bursts, recorded });
        self.all.len() as u32 - 1
    }

    pub fn burst(&mut self, request: u32, part: Part, span: Span, repeats: u64) -> Option<()> {
        let answer = self.all.get_mut(request as usize)?;
        if part == Part::Idle {
            self.idle.insert(answer.key.gpu, span);
        }
        answer.bursts[part as usize] = Some((span, repeats));
        answer.idle = self.idle.get(&answer.key.gpu).copied();
        Some(())
    }

    pub fn repeat(&mut self, request: u32, part: Part, nanoseconds: u64) -> Option<()> {
        let (count, time) = &mut self.all.get_mut(request as usize)?.recorded[part as usize];
        (*count, *time) = (*count + 1, time.saturating_add(nanoseconds));
        Some(())
    }

    /// Notes that another process has worked on `gpu` at some time after `since`.
    pub fn disturb(&mut self, gpu: u32, since: Time) {
        for answer in self.all.iter_mut().filter(|answer| answer.key.gpu == gpu) {
            answer.is_disturbed |= answer.bursts.iter().flatten().any(|own| own.0.end > since);
        }
    }

    /// An empty `refusal` is none.
    pub fn conclude(&mut self, request: u32, refusal: &str) -> Option<()> {
        self.all.get_mut(request as usize)?.refusal = (!refusal.is_empty()).then(|| refusal.into());
        Some(())
    }

    pub fn outcomes(&self) -> impl Iterator<Item = (Key, Outcome)> {
        self.all.iter().map(|answer| {
            let disturbed = answer.is_disturbed.then(|| SHARED_GPU.into());
            let refused = disturbed.or(answer.refusal.clone()).map(Outcome::Refused);
            let lost = || Outcome::Refused("the records of its repeats were lost".into());
            (answer.key, refused.or_else(|| answer.measured()).unwrap_or_else(lost))
        })
    }
}

impl Answer {
    fn measured(&self) -> Option<Outcome> {
        let time = |part: Part, repeats| {
            let (count, time) = self.recorded[part as usize];
            (count == repeats).then_some(time)
        };
        let restoring = match self.bursts[Part::Restoring as usize] {
            Some((span, repeats)) => {
                Some(Burst { span, repeats, kernel: 0, restore: time(Part::Restoring, repeats)? })
            }
            None => None,
        };
        let (span, repeats) = self.bursts[Part::Kernel as usize]?;
        let restore = time(Part::Between, if restoring.is_some() { repeats } else { 0 })?;
        let repeating = Burst { span, repeats, kernel: time(Part::Kernel, repeats)?, restore };
        Some(Outcome::Measured { idle: self.idle?, restoring, repeating })
    }
}
