//! Numbers the classes that a node has, in time that does not grow with those that it lacks.

use crate::train::cart::cpu::measure::Measure;

/// A *slot* stands for one label of one output.
#[derive(Default)]
pub(super) struct Numbering {
    /// Each output's first slot.
    pub firsts: Vec<u32>,
    /// Where each output's numbers end.
    pub ends: Vec<u32>,
    /// Each slot's number, if it is present.
    pub numbers: Vec<u32>,
    /// Each slot's output, and its weight, which is zero between nodes.
    outputs: Vec<u32>,
    weights: Vec<u64>,
    present: Vec<u32>,
}

impl Numbering {
    /// Replaces `totals` by the weight of each class that is present, one output's after another's. A
    /// class's number is its place there.
    #[inline(always)]
    pub fn count(&mut self, node: &Measure, totals: &mut Vec<u64>) {
        if self.firsts.is_empty() {
            self.lay_out(&node.classes);
        }
        let Self { firsts, ends, numbers, outputs, weights, present } = self;
        let (weights, present, mut count) = (&mut weights[..], &mut present[..], 0);
        if node.labels().len() >= weights.len() {
            for_each_slot(node, firsts, |slot, weight| weights[slot as usize] += weight);
            for (&weight, slot) in weights.iter().zip(0..) {
                present[count] = slot;
                count += usize::from(weight != 0);
            }
        } else {
            for_each_slot(node, firsts, |slot, weight| {
                present[count] = slot;
                count += usize::from(weights[slot as usize] == 0);
                weights[slot as usize] += weight;
            });
        }
        // A counting sort by output, which moves each one's start to its end.
        ends.fill(0);
        present[..count].iter().for_each(|&slot| ends[outputs[slot as usize] as usize] += 1);
        ends.iter_mut().fold(0, |start, own| start + std::mem::replace(own, start));
        totals.resize(count, 0);
        for slot in present[..count].iter().map(|&slot| slot as usize) {
            let end = &mut ends[outputs[slot] as usize];
            (numbers[slot], totals[*end as usize]) = (*end, std::mem::take(&mut weights[slot]));
            *end += 1;
        }
    }

    #[cold]
    fn lay_out(&mut self, classes: &[u32]) {
        for (output, &count) in (0..).zip(classes) {
            self.firsts.push(self.outputs.len() as u32);
            self.outputs.resize(self.outputs.len() + count as usize, output);
        }
        let slots = self.outputs.len();
        (self.ends, self.numbers) = (vec![0; classes.len()], vec![0; slots]);
        (self.weights, self.present) = (vec![0; slots], vec![0; slots + 1]);
    }
}

/// Gives `add` the slot and the weight of each of the node's labels.
#[inline(always)]
fn for_each_slot(node: &Measure, firsts: &[u32], mut add: impl FnMut(u32, u64)) {
    if firsts.len() == 1 {
        node.labels().iter().zip(&node.weights).for_each(|(&label, &weight)| add(label, weight));
    } else {
        for (labels, &weight) in node.labels().chunks_exact(firsts.len()).zip(&node.weights) {
            labels.iter().zip(firsts).for_each(|(label, first)| add(first + label, weight));
        }
    }
}
