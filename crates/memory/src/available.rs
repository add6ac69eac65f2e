//! How much more memory the host will give this process. Only Linux tells.
//!
//! An allocation past a cgroup's limit succeeds, and the process is killed when it touches the
//! pages. So large needs are checked first.
//!
//! `sysinfo` is not used because its free memory for a cgroup is the limit less the usage, which
//! includes page cache. A job that has just read a large file would then be refused memory.

use std::fs::read_to_string;
use std::path::Path;

/// Smaller needs are not worth reading the system's files for.
pub const WORTH_CHECKING: usize = 16 << 20;

/// Where one version of cgroups is mounted, and what it calls a group's files.
struct Hierarchy {
    controller: &'static str,
    mount: &'static str,
    limit: &'static str,
    usage: &'static str,
    /// Page cache, which counts as used until something else wants the memory.
    reclaimable: [&'static str; 2],
}

const HIERARCHIES: [Hierarchy; 2] = [
    Hierarchy {
        controller: "memory",
        mount: "sys/fs/cgroup/memory",
        limit: "memory.limit_in_bytes",
        usage: "memory.usage_in_bytes",
        reclaimable: ["total_active_file", "total_inactive_file"],
    },
    Hierarchy {
        controller: "",
        mount: "sys/fs/cgroup",
        limit: "memory.max",
        usage: "memory.current",
        reclaimable: ["active_file", "inactive_file"],
    },
];

/// What is available, if that is less than `bytes`.
pub fn short_of(bytes: usize) -> Option<usize> {
    let available = (bytes >= WORTH_CHECKING).then(|| available(Path::new("/")))??;
    (available < bytes).then_some(available)
}

/// The least that the machine, the process's cgroups and its `ulimit -v` leave.
fn available(root: &Path) -> Option<usize> {
    let read = |name: &str| read_to_string(root.join(name)).unwrap_or_default();
    let machine = read("proc/meminfo");
    let swap = number_after(&machine, "SwapFree:").unwrap_or(0);
    let mut headrooms = vec![number_after(&machine, "MemAvailable:").map(|kib| (kib + swap) << 10)];
    headrooms.push(number_after(&read("proc/self/limits"), "Max address space").and_then(
        |limit| {
            Some(limit.saturating_sub(number_after(&read("proc/self/status"), "VmSize:")? << 10))
        },
    ));
    for line in read("proc/self/cgroup").lines() {
        let [_, controllers, group] = line.splitn(3, ':').collect::<Vec<_>>()[..] else { continue };
        let listed = |kind: &&Hierarchy| controllers.split(',').any(|name| name == kind.controller);
        for kind in HIERARCHIES.iter().filter(listed) {
            // Any ancestor's limit binds. A container may show its own group as the root.
            let groups = Path::new(group.trim_start_matches('/')).ancestors();
            headrooms.extend(groups.map(|group| kind.headroom(&root.join(kind.mount).join(group))));
        }
    }
    headrooms.into_iter().flatten().min()
}

impl Hierarchy {
    fn headroom(&self, group: &Path) -> Option<usize> {
        let read = |name: &str| read_to_string(group.join(name)).ok();
        let (limit, usage) =
            (number_after(&read(self.limit)?, "")?, number_after(&read(self.usage)?, "")?);
        let stat = read("memory.stat")?;
        let cache: usize =
            self.reclaimable.iter().filter_map(|name| number_after(&stat, name)).sum();
        Some(limit.saturating_sub(usage.saturating_sub(cache)))
    }
}

/// The number after `name`, on the first line that starts with it. "No limit" is not a number.
fn number_after(text: &str, name: &str) -> Option<usize> {
    text.lines().find_map(|line| line.strip_prefix(name))?.split_whitespace().next()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What is available on a machine of 1,024,000 bytes that also has these files.
    fn with_files(files: &[(&str, &str)]) -> Option<usize> {
        let root = tempfile::tempdir().unwrap();
        let machine = ("proc/meminfo", "MemFree: 1 kB\nMemAvailable:  900 kB\nSwapFree: 100 kB\n");
        for (name, text) in [machine].iter().chain(files) {
            let path = root.path().join(name);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        }
        available(root.path())
    }

    #[test]
    fn the_machine_binds_where_nothing_else_does() {
        assert_eq!(available(Path::new("/nowhere")), None);
        let files = [
            ("proc/self/limits", "Max address space   unlimited   unlimited   bytes\n"),
            ("proc/self/cgroup", "0::/\n"),
        ];
        assert_eq!(with_files(&files), Some(1_024_000));
    }

    #[test]
    fn the_tightest_ancestor_of_a_version_2_group_binds_and_its_page_cache_is_free() {
        let stat = "anon 100\nfile 650\nshmem 50\ninactive_file 400\nactive_file 200\n";
        let files = [
            ("proc/self/cgroup", "0::/jobs/one:a/step\n"),
            ("sys/fs/cgroup/jobs/one:a/step/memory.max", "max\n"),
            ("sys/fs/cgroup/jobs/one:a/memory.max", "5000\n"),
            ("sys/fs/cgroup/jobs/one:a/memory.current", "750\n"),
            ("sys/fs/cgroup/jobs/one:a/memory.stat", stat),
            ("sys/fs/cgroup/jobs/memory.max", "6000\n"),
            ("sys/fs/cgroup/jobs/memory.current", "4000\n"),
            ("sys/fs/cgroup/jobs/memory.stat", stat),
        ];
        assert_eq!(with_files(&files[..5]), Some(4850));
        assert_eq!(with_files(&files), Some(2600));
    }

    #[test]
    fn a_version_1_container_that_shows_its_group_as_the_root_binds() {
        let stat = "inactive_file 1\ntotal_inactive_file 300\ntotal_active_file 200\n";
        let files = [
            ("proc/self/cgroup", "5:cpu,cpuacct:/other\n4:memory:/docker/abc\n0::/\n"),
            ("sys/fs/cgroup/memory/memory.limit_in_bytes", "2000\n"),
            ("sys/fs/cgroup/memory/memory.usage_in_bytes", "1900\n"),
            ("sys/fs/cgroup/memory/memory.stat", stat),
        ];
        assert_eq!(with_files(&files), Some(600));
    }
}
