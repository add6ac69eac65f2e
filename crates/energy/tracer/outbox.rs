//! A bounded queue of messages, which the sender empties once a period.

use std::time::Duration;

use crate::wire::Message;

/// How often the sender runs. A killed program loses about this much of its records.
pub const PERIOD: Duration = Duration::from_millis(100);

/// Half a million records.
const MAX_WAITING_BYTES: usize = 32 << 20;

#[derive(Default)]
pub struct Outbox {
    bytes: Vec<u8>,
    pub dropped: u64,
}

impl Outbox {
    /// Adds a message that others depend on.
    pub fn put(&mut self, message: &Message) {
        message.write(&mut self.bytes);
    }

    /// Adds a record, if there is room.
    pub fn offer(&mut self, record: &Message) {
        if self.bytes.len() < MAX_WAITING_BYTES { self.put(record) } else { self.dropped += 1 }
    }

    /// Trades the messages for the memory of `spent`.
    pub fn take(&mut self, spent: &mut Vec<u8>) {
        if let dropped @ 1.. = std::mem::take(&mut self.dropped) {
            self.put(&Message::Dropped(dropped));
        }
        spent.clear();
        std::mem::swap(&mut self.bytes, spent);
    }
}
