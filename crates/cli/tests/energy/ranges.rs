//! NVTX ranges, and the launches that belong to them.

use serde_json::Value;

use crate::{Desk, Run, assert_has, list, on_stand_in, text};

impl Run {
    /// Each range's path, and the kernels launched with it innermost; `*` is any other operation.
    #[track_caller]
    fn assert_launched(&self, expected: &[(&str, &str)]) {
        fn path(ranges: &Value, index: usize) -> String {
            let parent = ranges[index]["parent"].as_u64();
            let parent = parent.map(|parent| path(ranges, parent as usize) + "/");
            parent.unwrap_or_default() + text(&ranges[index]["name"])
        }
        let (names, gpu) =
            (&self.json["run"]["names"], &self.json["run"]["machines"][0]["gpus"][0]);
        let entry = |(range, launched): (&String, &Value)| {
            let operations = launched["operations"].as_object().unwrap().keys();
            let operations =
                operations.map(|it| &names["operations"][it.parse::<usize>().unwrap()]);
            let mut kernels =
                Vec::from_iter(operations.map(|it| it["kernel"].as_str().unwrap_or("*")));
            kernels.sort();
            (path(&names["ranges"], range.parse().unwrap()), kernels.concat())
        };
        let mut found =
            Vec::from_iter(gpu["activity"]["ranges"].as_object().unwrap().iter().map(entry));
        found.sort();
        assert_eq!(Vec::from_iter(found.iter().map(|(path, its)| (&**path, &**its))), expected);
    }

    /// How many times a range was opened.
    fn opened(&self, name: &str) -> Option<u64> {
        let ranges = list(&self.json["report"]["ranges"]);
        ranges.iter().find(|range| range["name"] == name)?["calls"].as_u64()
    }
}

#[test]
fn work_belongs_to_the_range_that_launched_it_though_it_runs_later() {
    let steps = "a push=train b repeat=3 ( push=step c pop ) d pop e push=io copy memset pop \
                 capture ( f ) push=graph replay pop push=wait sync pop";
    let run = Desk::new().trace(steps);
    run.assert_launched(&[("graph", "f"), ("io", "****"), ("train", "bd"), ("train/step", "c")]);
    assert_eq!(["train", "train/step", "wait"].map(|name| run.opened(name)), [1, 3, 1].map(Some));
}

#[test]
fn ranges_count_from_before_cuda_starts_and_until_exit() {
    let run = Desk::new().trace("pop push=load pop phase=main ( a phase=inner ( b sync exit=0 ) )");
    run.assert_launched(&[("main", "a"), ("main/inner", "b")]);
    assert_eq!(["load", "main", "main/inner"].map(|name| run.opened(name)), [Some(1); 3]);
}

#[test]
fn each_domain_has_its_own_stack_and_started_ranges_may_overlap() {
    let steps = "push=lib:outer push=own a pop=lib b pop \
                 start=é start=late c end=é d thread ( end=late ) e sync";
    let expected = [("late", "d"), ("lib:outer/own", "a"), ("own", "b"), ("é/late", "c")];
    Desk::new().trace(steps).assert_launched(&expected);
}

#[test]
fn a_thread_with_no_range_works_for_the_one_that_is_open() {
    let steps = "gpu=0 push=backward thread=helper ( a push=load b pop ) \
                 thread=pt_autograd_0 ( c push=reduce d pop ) pop thread ( e ) sync";
    let expected = [("backward", "ac"), ("backward/reduce", "d"), ("load", "b")];
    Desk::new().trace(steps).assert_launched(&expected);
}

#[test]
fn endless_names_and_unclosed_ranges_lose_no_work() {
    let steps = "a repeat=40000 ( push=step# push=layer1 pop pop ) push=last b pop \
                 repeat=1500 ( push=deep ) c sync";
    let run = Desk::new().trace(steps);
    run.assert_calls(&[("a", 1), ("b", 1), ("c", 1)]);
    assert_eq!(run.opened("last"), Some(1));
    assert!(run.opened("step#/layer1").unwrap() > 39900);
}

#[test]
#[cfg_attr(real_gpu, ignore)]
fn launches_pay_for_ranges_only_once_there_is_one() {
    on_stand_in(|desk| assert_eq!(desk.trace("a watched push=x watched sync").stdout, "0\n1\n"));
}

#[test]
fn another_nvtx_tool_is_left_alone() {
    let desk = Desk::new();
    let mut command =
        desk.shell("echo $NVTX_INJECTION64_PATH; ./program --steps phase=x '(' a ')' sync");
    let run = desk.record(command.env("NVTX_INJECTION64_PATH", "/absent.so"));
    run.assert_calls(&[("a", 1)]);
    assert_eq!(run.stdout, "/absent.so\n");
    assert_has(&run.gaps(), "NVTX_INJECTION64_PATH");
}
