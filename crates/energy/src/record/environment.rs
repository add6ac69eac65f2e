//! Reads environment variables: those of the program, and the rank that MPI or Slurm gave us.

/// A variable as the program will see it, unless it is unset or empty.
#[cfg(target_os = "linux")]
pub fn variable(command: &std::process::Command, name: &str) -> Option<std::ffi::OsString> {
    let given = command.get_envs().find(|&(key, _)| key == name);
    let value = given.map_or_else(|| std::env::var_os(name), |(_, value)| value.map(Into::into));
    value.filter(|value| !value.is_empty())
}

/// This process's rank, if it is one of several that a launcher started.
pub fn rank() -> Option<u32> {
    rank_and_size().map(|(rank, _)| rank)
}

pub fn rank_and_size() -> Option<(u32, u32)> {
    // A launcher inside a Slurm job inherits Slurm's variables, so those come last.
    const LAUNCHERS: [[&str; 2]; 5] = [
        ["OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"],
        ["MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE"],
        ["PMI_RANK", "PMI_SIZE"],
        ["RANK", "WORLD_SIZE"],
        ["SLURM_PROCID", "SLURM_STEP_NUM_TASKS"],
    ];
    let number = |name| std::env::var(name).ok()?.parse::<u32>().ok();
    let (rank, size) = LAUNCHERS.iter().find_map(|[rank, size]| number(rank).zip(number(size)))?;
    (size > 1).then_some((rank, size))
}
