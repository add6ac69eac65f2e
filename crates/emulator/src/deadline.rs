//! Ends a test program that hangs, as one that waits on a GPU could for ever.

use std::io::Write;
use std::sync::LazyLock;
use std::sync::mpsc::{Sender, channel};
use std::time::Duration;

const LIMIT: Duration = Duration::from_secs(600);

/// From now on, the process is aborted if it runs for [`LIMIT`] with no further call.
pub(crate) fn renew() {
    static WATCHDOG: LazyLock<Sender<()>> = LazyLock::new(|| {
        let (sender, renewals) = channel();
        std::thread::spawn(move || {
            while renewals.recv_timeout(LIMIT).is_ok() {}
            // The harness has by now named the tests that are still running.
            let _ = writeln!(std::io::stderr(), "a test has hung for {LIMIT:?}");
            std::process::abort();
        });
        sender
    });
    WATCHDOG.send(()).expect("the watchdog never ends");
}
