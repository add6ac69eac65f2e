//! The `gpu-guardian` process, which restores the cards if woodlot dies without doing so.
//!
//! It is made by a fork with no exec, since our executable may be Python. It leads its own session,
//! so signals to our process group or from our terminal do not reach it. It reads lines from a
//! socket, each saying how to restore one card. The kernel closes that socket however woodlot ends,
//! and the guardian then applies the last line for each card.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::net::Shutdown;
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::net::UnixStream;

use super::control::{Control, Undo};
use crate::{Error, Result};

const READY: &str = "ready";

pub(super) struct Guardian {
    pid: libc::pid_t,
    socket: UnixStream,
}

fn failed(reason: impl ToString) -> Error {
    let reason = reason.to_string();
    Error::Settings(format!("the process that would restore the GPU's settings failed: {reason}"))
}

impl Guardian {
    /// Returns once the guardian has left our session and has NVML working.
    pub fn start() -> Result<Self> {
        let (socket, theirs) = UnixStream::pair().map_err(failed)?;
        // SAFETY: the child never returns from here, and the C library keeps its allocator and its
        // loader usable across a fork.
        let pid = unsafe { libc::fork() };
        if pid == 0 {
            let _ = std::panic::catch_unwind(|| guard(&theirs));
            // SAFETY: it ends the child without running the parent's exit handlers.
            unsafe { libc::_exit(0) };
        } else if pid < 0 {
            return Err(failed(io::Error::last_os_error()));
        }
        drop(theirs);
        let guardian = Self { pid, socket };
        match BufReader::new(&guardian.socket).lines().next().transpose().map_err(failed)? {
            Some(answer) if answer == READY => Ok(guardian),
            Some(refusal) => Err(Error::Settings(refusal)),
            None => Err(failed("it ended at once")),
        }
    }

    /// Says how the card `uuid` is to be restored from now on.
    pub fn note(&self, uuid: &str, undo: Undo) -> Result<()> {
        let line = serde_json::to_string(&(uuid, undo)).map_err(failed)? + "\n";
        (&self.socket).write_all(line.as_bytes()).map_err(failed)
    }
}

impl Drop for Guardian {
    fn drop(&mut self) {
        let _ = self.socket.shutdown(Shutdown::Both);
        // SAFETY: the process is our child, and no status is asked for.
        unsafe { libc::waitpid(self.pid, std::ptr::null_mut(), 0) };
    }
}

fn guard(mut socket: &UnixStream) -> io::Result<()> {
    detach(socket.as_raw_fd())?;
    // Its NVML also keeps the driver loaded, without which the settings would not last.
    let opened = Control::of_visible_cards()
        .and_then(|cards| Ok((cards.iter().map(claim).collect::<Result<Vec<_>>>()?, cards)));
    let (_claims, cards) = match opened {
        Ok(opened) => opened,
        Err(error) => return writeln!(socket, "{error}"),
    };
    writeln!(socket, "{READY}")?;

    let lines = BufReader::new(socket).lines().map_while(Result::ok);
    let notes: HashMap<String, Undo> = lines.flat_map(|line| serde_json::from_str(&line)).collect();
    for control in &cards {
        if let Err(error) =
            control.restore(notes.get(&control.card.uuid).copied().unwrap_or_default())
        {
            let _ = writeln!(io::stderr(), "error: {error}; restore it with nvidia-smi");
        }
    }
    Ok(())
}

/// Leaves the parent's session and name, and closes its files but for stderr and `socket`.
fn detach(socket: RawFd) -> io::Result<()> {
    let open = fs::read_dir("/proc/self/fd")?.flatten();
    let open: Vec<RawFd> =
        open.filter_map(|file| file.file_name().to_str()?.parse().ok()).collect();
    // SAFETY: these calls take only numbers and a C string, and the files' owners never run again.
    unsafe {
        libc::setsid();
        // Under another name it outlives `killall -9 woodlot`.
        libc::prctl(libc::PR_SET_NAME, c"gpu-guardian".as_ptr());
        // A scheduler signals every process of a job, and then waits a while.
        for signal in [
            libc::SIGHUP,
            libc::SIGINT,
            libc::SIGQUIT,
            libc::SIGTERM,
            libc::SIGPIPE,
            libc::SIGUSR1,
            libc::SIGUSR2,
        ] {
            libc::signal(signal, libc::SIG_IGN);
        }
        for file in open.into_iter().filter(|&file| file != socket && file != libc::STDERR_FILENO) {
            libc::close(file);
        }
    }
    Ok(())
}

/// Keeps other woodlots off a card. One of them would take our limit for the one to restore.
fn claim(control: &Control) -> Result<File> {
    let uuid = &control.card.uuid;
    let path = std::env::temp_dir().join(format!("woodlot-{uuid}.lock"));
    let mut options = File::options();
    options.read(true).mode(0o644).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK);
    // It may be another user's, and reading is enough for a lock.
    let file = options.open(&path).or_else(|_| options.write(true).create(true).open(&path));
    let file = file.map_err(|error| failed(format!("{}: {error}", path.display())))?;
    file.try_lock().map(|()| file).map_err(|_| {
        Error::Settings(format!(
            "another woodlot holds the settings of {uuid}; wait for it, or give each its own GPU \
             with CUDA_VISIBLE_DEVICES"
        ))
    })
}
