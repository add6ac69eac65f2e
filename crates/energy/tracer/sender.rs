//! The thread that flushes CUPTI and sends the outboxes to the launcher. No other thread blocks on
//! the socket. While it is blocked the outboxes fill up; then they drop records, and count them.
//! It also reads the launcher's requests for replay.

use std::ffi::c_int;
use std::io::{self, ErrorKind};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::{Acquire, Release};
use std::thread;

use crate::outbox::PERIOD;
use crate::process::{Process, enter};
use crate::session;
use crate::system::{self, Library};
use crate::threads::{self, lock};
use crate::wire::Message;

pub fn start(process: &Process, socket: PathBuf) -> io::Result<()> {
    let sender = threads::spawn("woodlot-tracer", move || {
        enter(|process| {
            if deliver(process, &socket).is_err() {
                // With the launcher gone, tracing would only slow the program down.
                session::stop(process);
            }
        });
        Process::get().finished.store(true, Release);
    });
    let _ = process.sender.set(sender?.thread().clone());
    Ok(())
}

fn deliver(process: &Process, socket: &Path) -> io::Result<()> {
    // It stays open until the process ends, so that a forked child can safely close its number.
    let socket = Box::leak(Box::new(UnixStream::connect(socket)?)).as_raw_fd();
    process.socket.store(socket, Release);
    let (mut records, mut ranges, mut has_gpus) = (Vec::new(), Vec::new(), false);
    let (mut replays, mut inbox) = (Vec::new(), Vec::new());
    loop {
        thread::park_timeout(PERIOD);
        let last = process.exiting.load(Acquire);
        let mut tell_gpus = || {
            if !has_gpus && process.has_context.load(Acquire) {
                let gpus = gpus().unwrap_or_default();
                has_gpus = !gpus.is_empty();
                return send(socket, &gpus);
            }
            Ok(())
        };
        // As early as possible, since the driver stops answering once an exit is under way.
        tell_gpus()?;
        if last {
            lock(&process.ranges).close_all();
        }
        session::flush(process, last);
        // Records name GPUs and ranges, so they are taken first and sent last.
        lock(&process.records).outbox.take(&mut records);
        lock(&process.ranges).outbox.take(&mut ranges);
        lock(&process.replay.log.outbox).take(&mut replays);
        if last {
            Message::Done.write(&mut records);
        }
        tell_gpus()?;
        send(socket, &ranges)?;
        send(socket, &replays)?;
        send(socket, &records)?;
        if last {
            return Ok(());
        }
        if process.replay.is_on() {
            take_requests(process, socket, &mut inbox);
            process.replay.tidy();
        }
    }
}

/// Reads what the launcher has sent, without waiting. `inbox` keeps a message that is not yet whole.
fn take_requests(process: &Process, socket: c_int, inbox: &mut Vec<u8>) {
    let mut bytes = [0; 4096];
    let receive = |bytes: &mut [u8]| {
        // SAFETY: the call writes only to `bytes`.
        unsafe { system::recv(socket, bytes.as_mut_ptr(), bytes.len(), system::MSG_DONTWAIT) }
    };
    while let count @ 1.. = receive(&mut bytes) {
        inbox.extend(&bytes[..count as usize]);
    }
    let (mut rest, mut text, mut used) = (&inbox[..], Vec::new(), 0);
    while let Ok(Message::Request { terms, kernel }) = Message::read(&mut rest, &mut text) {
        process.replay.request(terms, kernel);
        used = inbox.len() - rest.len();
    }
    inbox.drain(..used);
}

/// A message for each GPU that the process sees, in the order of their numbers.
fn gpus() -> Option<Vec<u8>> {
    let driver = Library::find(c"libcuda.so.1")?;
    // Under MIG, the first version of this function gives the whole card, which has the sensors.
    // SAFETY: that is its type.
    let get: extern "C" fn(&mut [u8; 16], c_int) -> c_int =
        unsafe { driver.function(c"cuDeviceGetUuid") }?;
    let (mut messages, mut uuid, mut gpu) = (Vec::new(), [0; 16], 0);
    while get(&mut uuid, gpu) == 0 {
        Message::Gpu(u128::from_be_bytes(uuid)).write(&mut messages);
        gpu += 1;
    }
    Some(messages)
}

/// Writes all of `bytes`, without the SIGPIPE that would kill the program.
fn send(socket: c_int, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        // SAFETY: the call reads only `bytes`.
        let sent =
            unsafe { system::send(socket, bytes.as_ptr(), bytes.len(), system::MSG_NOSIGNAL) };
        match usize::try_from(sent).map_err(|_| io::Error::last_os_error()) {
            Ok(sent) => bytes = &bytes[sent..],
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}
