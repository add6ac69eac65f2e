//! The command destroys no input, and leaves nothing behind when it is stopped.
#![cfg(target_os = "linux")]

use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;
use std::time::{Duration, Instant};

use super::*;

/// Runs a shell's `script`, in which `woodlot` is the command.
fn shell(desk: &Desk, script: &str) -> Command {
    let mut shell = Command::new("sh");
    shell.current_dir(&desk.0).arg("-c").arg(format!("woodlot() {{ \"$0\" \"$@\"; }}; {script}"));
    shell.arg(desk.command("").get_program());
    shell
}

fn files(desk: &Desk) -> usize {
    desk.path("").read_dir().unwrap().count()
}

#[test]
fn no_road_leads_an_output_to_the_input() {
    let table = table_of(|x| x / 30);
    let desk = Desk::with(&table);
    desk.fit("--target y --trees 2");
    std::os::unix::fs::symlink("table.csv", desk.path("link")).unwrap();
    std::fs::hard_link(desk.path("table.csv"), desk.path("twin")).unwrap();
    for job in ["fit --target y", "predict model"] {
        for road in [
            "JOB - --output table.csv < table.csv",
            "JOB /dev/stdin --output table.csv < table.csv",
            "JOB /dev/fd/3 --output table.csv 3< table.csv",
            "JOB link --output table.csv",
            "JOB table.csv --output link",
            "JOB twin --output table.csv",
            "cat table.csv | JOB - --output table.csv",
            "head -n 9 table.csv | JOB /dev/stdin --output link",
        ] {
            fails(
                &mut shell(&desk, &road.replace("JOB", &format!("woodlot {job}"))),
                "input table",
            );
        }
    }
    for script in [
        "woodlot predict model table.csv >> table.csv",
        "woodlot score model table.csv >> twin",
        "woodlot fit table.csv --target y --output other >> table.csv",
        "woodlot show model >> model",
    ] {
        fails(&mut shell(&desk, script), "stdout goes to the");
    }
    assert_eq!(std::fs::read_to_string(desk.path("table.csv")).unwrap(), table);

    // What an earlier run wrote may be replaced.
    for job in ["fit --target y --output model", "predict model --output out"].repeat(2) {
        succeeds(&mut shell(&desk, &format!("cat table.csv | woodlot {job} -")));
    }
}

#[test]
fn a_signal_leaves_no_draft() {
    let desk = Desk::with(&table_of(|x| x / 30));
    desk.fit("--target y --trees 2");
    for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP] {
        let mut predict = desk.command("predict model - --output out");
        // SAFETY: `signal` may be called after a fork. A shell starts background jobs with SIGINT
        // ignored.
        unsafe {
            std::os::unix::process::CommandExt::pre_exec(&mut predict, move || {
                libc::signal(signal, libc::SIG_DFL);
                Ok(())
            })
        };
        let (mut child, start) = (predict.stdin(Stdio::piped()).spawn().unwrap(), Instant::now());
        let mut stdin = child.stdin.take().unwrap();
        stdin.write_all(b"x,noise\n1,2\n").unwrap();
        while files(&desk) == 2 {
            assert!(start.elapsed() < Duration::from_secs(60), "no draft was made");
            std::thread::sleep(Duration::from_millis(5));
        }
        // SAFETY: it is a plain system call, on a child that has not been waited for.
        unsafe { libc::kill(child.id() as i32, signal) };
        assert_eq!((child.wait().unwrap().signal(), files(&desk)), (Some(signal), 2));
    }
}

#[test]
fn too_little_memory_is_an_error_and_never_a_crash() {
    let row = |x: usize| {
        format!("{},w{},2020-01-{:02},{}\n", x * 7919 % 1009, x % 9001, 1 + x % 28, x % 97)
    };
    let desk = Desk::with(&format!("x,word,day,y\n{}", (0..100_000).map(row).collect::<String>()));
    desk.fit("--target y --trees 4");
    for job in ["fit table.csv --target y --trees 4", "predict model table.csv"] {
        let mut statuses = Vec::new();
        for mib in [40, 48, 56, 64, 80, 96, 128, 192, 256, 2000] {
            let script = format!(
                "ulimit -v {}; woodlot {job} --threads 2 --device cpu --output out",
                mib << 10
            );
            let (status, _, stderr) = outcome(&mut shell(&desk, &script));
            assert!(
                status == Some(0) || status == Some(1) && stderr.contains("memory"),
                "{mib}: {stderr}"
            );
            // A fit saves its model before it scores it.
            let is_whole = status == Some(0) || woodlot_tree::Model::load(desk.path("out")).is_ok();
            assert_eq!(std::fs::remove_file(desk.path("out")).is_ok(), is_whole);
            assert_eq!(files(&desk), 2);
            statuses.push(status);
        }
        // An optimised build predicts within the least of these.
        assert!(statuses[0] == Some(1) || job.starts_with("predict"));
        assert_eq!(statuses[9], Some(0), "{job}");
    }
}
