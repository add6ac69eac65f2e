//! One run, from setting up the tracer to the profile.

use std::io;
use std::process::Command;

use tempfile::TempDir;

use super::collect::{Collected, Collector};
use super::environment::{rank, rank_and_size, variable};
use super::replay::Kernels;
use super::signals::Relay;
use super::{Error, cupti, library, wire};
use crate::profile::{Exit, Gap, Profile};
use crate::readings::{self, Span};
use crate::sensors::Sampler;

const CUDA_TOOL: &str = "CUDA_INJECTION64_PATH";
const NVTX_TOOL: &str = "NVTX_INJECTION64_PATH";

/// A socket's path can be no longer than 107 bytes.
const MAX_TEMP_PATH: usize = 80;

pub fn record(
    mut command: Command,
    sampler: Sampler,
    relay: &mut Relay,
    replay: Option<&Kernels>,
) -> Result<(Profile, Exit), Error> {
    let words = [command.get_program()].into_iter().chain(command.get_args());
    let words: Vec<String> = words.map(|word| word.to_string_lossy().into()).collect();
    let tracing = trace(&mut command, replay);

    let start = readings::now();
    let status = relay.run(&mut command);
    let span = Span { start, end: readings::now() };
    let status = status.map_err(|cause| Error::Program { program: words[0].clone(), cause })?;

    let mut readings = sampler.finish(span);
    let Collected { mut recorder, used } = match tracing {
        Ok((collector, _folder)) => collector.finish(),
        Err(gap) => Collected::nothing(gap),
    };
    if let Some(used) = used.filter(|used| readings.gpus.iter().any(|gpu| used.contains(&gpu.uuid)))
    {
        readings.gpus.retain(|gpu| used.contains(&gpu.uuid));
    }
    if replay.is_some() {
        recorder.expect_replay();
    }
    let mut profile = recorder.finish(readings, words, rank(), status.into());
    if let Some((_, size)) = rank_and_size() {
        profile.set_job_size(size);
    }
    Ok((profile, status.into()))
}

/// Sets `command` up to be traced. The folder must last as long as the program.
fn trace(command: &mut Command, replay: Option<&Kernels>) -> Result<(Collector, TempDir), Gap> {
    if variable(command, CUDA_TOOL).is_some() {
        return Err(Gap::Other(format!(
            "{CUDA_TOOL} names another tool, and CUDA loads only one, so kernels were not traced. \
             Unset it to see them."
        )));
    }
    let failed = |cause: io::Error| {
        Gap::Other(format!("The tracer could not be set up, so kernels were not traced: {cause}."))
    };
    let temp = std::path::absolute(std::env::temp_dir()).ok();
    let temp = temp.filter(|temp| temp.as_os_str().len() <= MAX_TEMP_PATH);
    let folder =
        TempDir::with_prefix_in("woodlot-", temp.unwrap_or("/tmp".into())).map_err(failed)?;
    let private = std::os::unix::fs::PermissionsExt::from_mode(0o700);
    std::fs::set_permissions(&folder, private).map_err(failed)?;
    let library = library::unpack(folder.path()).map_err(failed)?;
    let socket = folder.path().join("socket");

    let cupti = cupti::choose(command);
    let collector = Collector::start(&socket, cupti.clone().err(), replay.is_some());
    let collector = collector.map_err(failed)?;
    match replay {
        Some(kernels) => {
            kernels.write_to(folder.path()).map_err(failed)?;
            command.env(wire::REPLAY_VARIABLE, folder.path())
        }
        None => command.env_remove(wire::REPLAY_VARIABLE),
    };
    match cupti {
        Ok(cupti) => command.env(wire::CUPTI_VARIABLE, cupti),
        Err(_) => command.env_remove(wire::CUPTI_VARIABLE),
    };
    command.env(CUDA_TOOL, &library).env(wire::SOCKET_VARIABLE, socket);
    if variable(command, NVTX_TOOL).is_some() {
        collector.note(Gap::Other(format!(
            "{NVTX_TOOL} names another tool, so NVTX ranges were not traced. Unset it to see them."
        )));
    } else {
        command.env(NVTX_TOOL, &library);
    }
    Ok((collector, folder))
}
